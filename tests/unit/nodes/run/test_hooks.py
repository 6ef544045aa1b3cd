import asyncio
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest

from components.nodes.run import hooks
from components.nodes.transport import rescue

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


def resume_after(monkeypatch, name, error, answers=()):
    """Gives what the hook decided, what it logged, and what it ran on the host."""
    ran, left = [], list(answers)

    async def output_of(_, command):
        ran.append(command)
        return left.pop(0) if left else ""

    monkeypatch.setattr(hooks, "pulumi", Mock())
    monkeypatch.setattr(rescue, "_output_of", output_of)
    monkeypatch.setattr(rescue, "_PAUSE", 0)
    hooks.HostHooks("", reboot_timeout=60).keys.expect(name.rpartition("-")[0], Mock())
    failure = SimpleNamespace(urn="u", name=name, errors=[error])
    again = asyncio.run(hooks.pulumi.ErrorHook.call_args.args[1](failure))
    return again, [call.args[0] for call in hooks.pulumi.log.mock_calls], ran


def test_a_reboot_is_announced_and_no_retry_comes_before_the_host_is_back(monkeypatch):
    again, [said], ran = resume_after(monkeypatch, "gpu-1-prepare", REBOOT, ["old", "old", "", "", "new"])

    assert again and said.startswith("gpu-1: rebooting: load the NVIDIA driver") and len(ran) == 5


@pytest.mark.parametrize("prefix", ["", "east-"])
def test_the_agents_reason_is_given_by_itself(monkeypatch, prefix):
    reason = "gpu-1: `apt-get install` failed with status 100:\n    E: Unable to locate package"
    error = f'Process exited with status 1: running "python3 x.pyz prepare":\nkernel: set a to 1\n{reason}\n'

    assert resume_after(monkeypatch, f"{prefix}gpu-1-prepare", error) == (False, [reason], [])
