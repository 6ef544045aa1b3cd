"""Brings the agent and its secrets to a host, in a hook before the host's `prepare` command.

As resources, the two would be a third of the state, which the engine writes and encrypts after each step.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import pulumi

from ...agent.contract import requests
from ...agent.contract.requests import SecretsRequest
from ...config.model.inventory import Login
from ...kube.threads import in_own_loop
from ..transport import retry
from ..transport.key_watch import KeyWatch


class Claims:
    """It imports SSH late, as that is slow and a preview runs no hook."""

    def __init__(self, keys: KeyWatch) -> None:
        self._keys = keys
        self._expected: dict[str, tuple[Login, pulumi.Output[SecretsRequest]]] = {}

    def expect(self, host: str, login: Login, request: pulumi.Output[SecretsRequest]) -> None:
        """For the commands that are named `<host>-<action>`."""
        self._expected[host] = login, request

    async def require_an_answer(self, args: pulumi.ResourceHookArgs) -> None:
        """An edit that cannot reach a host leaves no trace in the state, so its undo needs no host either."""
        from ..transport.delivery import reach

        login, request = await self._of(args.name)
        with _in_words(request["node"]):
            await in_own_loop(reach(login))

    async def make(self, args: pulumi.ResourceHookArgs) -> None:
        from ..transport.delivery import deliver

        login, request = await self._of(args.name)
        with _in_words(request["node"]):
            output = await in_own_loop(deliver(login, requests.SECRETS, request))
        self._keys.note_as_seen(args.name)
        for line in output.splitlines():
            pulumi.log.info(f"{request['node']}: {line}")

    async def _of(self, command: str) -> tuple[Login, SecretsRequest]:
        login, pending = self._expected[command.rpartition("-")[0]]
        request = await pending.future()
        assert request, "the input of the node's `edit` command is derived from it"
        return login, request


@contextmanager
def _in_words(node: str) -> Iterator[None]:
    from ..transport.ssh import AgentRefused, NoAnswer, Unreachable

    try:
        yield
    except (Unreachable, AgentRefused) as error:
        advice = retry.NO_ANSWER if isinstance(error, NoAnswer) else retry.hint(str(error)) or ""
        cause = str(error).removeprefix(f"{node}: ").removesuffix(".")
        raise pulumi.RunError(f"{node}: {cause}. {advice}".strip()) from None
