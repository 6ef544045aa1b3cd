import asyncio
import json
import re
from datetime import datetime, timezone
from types import SimpleNamespace
from unittest.mock import AsyncMock, MagicMock, Mock

import pytest

from components.nodes.identity import join_tokens
from components.nodes.identity.join_tokens import JoinTokens, new_token, token_secret
from components.nodes.run import hooks
from components.nodes.transport import delivery

REFUSED = 'Process exited with status 1: running "x":\nw-1: no'
CUT = "wait: remote command exited without exit status or exit signal"


class Run:
    """The hooks of one run, around the `member` command of w-1. `valid` holds the API's tokens."""

    def __init__(self, monkeypatch, argument, host_needs_it=True):
        self.valid, self.given = {}, []
        self._inputs = {"create": f"python3 agent member 1f{argument}", "stdin": '{"node": {"name": "w-1"}}'}

        async def run_agent(_login, _action, request):
            self.given.append(request["token"])
            return json.dumps(host_needs_it)

        api = Mock(post=self._post, delete=lambda path: self.valid.pop(path.rpartition("/")[2], None))
        monkeypatch.setattr(delivery, "deliver_once", run_agent)
        monkeypatch.setattr(join_tokens, "ApiClient", lambda *_, **__: api)
        as_it_is = {kind: lambda _, callback: callback for kind in ("ResourceHook", "ErrorHook")}
        monkeypatch.setattr(hooks, "pulumi", MagicMock(ResourceHookBinding=dict, **as_it_is))
        monkeypatch.setattr(hooks, "asyncio", SimpleNamespace(sleep=AsyncMock()))
        stack = SimpleNamespace(nodes=[SimpleNamespace(name="w-1", login=None)])
        joins, beats = JoinTokens(stack, "prod", AsyncMock()), Mock(start_for=AsyncMock())
        self._hooks = hooks.HostHooks("", 60).for_members(joins, beats, AsyncMock())

    def _post(self, _path, secret):
        self.valid[secret["metadata"]["name"]] = "{token-id}.{token-secret}".format_map(secret["stringData"])

    def at(self, moment, *errors):
        args = Mock(new_inputs=self._inputs, new_outputs={}, errors=errors)
        args.name = "w-1-member"
        for hook in self._hooks[moment]:
            asyncio.run(hook(args))
        return list(self.valid.values())


def test_a_token_is_random_and_lasts_15_minutes():
    token = new_token("a")

    assert re.fullmatch(r"[a-z0-9]{6}\.[a-z0-9]{16}", token)
    assert token != new_token("a")
    now = datetime(2026, 12, 1, tzinfo=timezone.utc)
    assert token_secret(token, "a", now)["stringData"]["expiration"] == "2026-12-01T00:15:00Z"


@pytest.mark.parametrize("end", [("after_create",), ("on_error", REFUSED)])
def test_it_is_valid_only_during_the_join_and_through_a_cut_connection(monkeypatch, end):
    run = Run(monkeypatch, " join")

    assert run.at("before_create") == run.given[:1] == run.at("on_error", CUT)
    assert run.at(*end) == []


def test_a_members_update_gets_no_token(monkeypatch):
    run = Run(monkeypatch, "")

    assert run.at("before_update") == run.at("on_error", CUT) == run.given == []


def test_nor_does_a_host_that_joined_in_a_killed_run(monkeypatch):
    assert Run(monkeypatch, " join", host_needs_it=False).at("before_create") == []
