import asyncio
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

from components.nodes import hooks

CUT = "wait: remote command exited without exit status or exit signal"
REBOOT = 'Process exited with status 75: running "x":\ngpu-1: rebooting: load the NVIDIA driver'
DIAL = "after 10 failed attempts: dial tcp 192.0.2.1:22: connect: connection refused"


def test_a_reboot_gets_its_whole_timeout_even_after_an_earlier_cut(monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(hooks, "pulumi", Mock())
    monkeypatch.setattr(hooks, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(hooks, "asyncio", SimpleNamespace(sleep=AsyncMock()))
    hooks.HostHooks("", reboot_timeout=20 * 60)
    resume, errors, answers = hooks.pulumi.ErrorHook.call_args.args[1], [], []

    for minute, error in ((0, CUT), (21, REBOOT), (40, DIAL), (42, DIAL)):
        clock.now = minute * 60
        errors.insert(0, error)
        answers.append(asyncio.run(resume(SimpleNamespace(urn="u", name="gpu-1", errors=errors))))

    assert answers == [True, True, True, False]
