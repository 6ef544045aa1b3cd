"""What happens on the wire, against SSH servers on loopback."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import pulumi
import pytest

from components.config.model.inventory import Login
from components.config.model.keys import KEY_OF_NO_HOST, fingerprint
from components.nodes.run import hooks
from components.nodes.tasks import TaskFailed, first_contact
from components.nodes.transport.logins import Keyring
from components.nodes.transport.ssh import Unreachable, connect

from ..nodes.run.test_hooks import REBOOT
from ..ssh_site import new_key


def login_to(server, key, /, **more):
    return replace(Login("127.0.0.1", server.port, "me", None, key), **more)


def log_in(login):
    async def attempt():
        async with connect(login):
            pass

    asyncio.run(attempt())


def test_a_host_whose_key_is_unknown_is_not_logged_in_to(server):
    host = server()
    for login in (login_to(host, None), login_to(host, host.key, bastion=login_to(host, None))):
        with pytest.raises(Unreachable, match="gpucluster trust"):
            log_in(login)
    assert host.logins == []


@pytest.mark.parametrize(
    "expected", [new_key(), new_key("ecdsa-sha2-nistp256"), KEY_OF_NO_HOST], ids=range(3)
)
def test_a_wrong_key_is_shown_and_gets_no_login(server, expected):
    host = server()
    with pytest.raises(Unreachable) as refusal:
        log_in(login_to(host, expected))
    assert host.key in str(refusal.value) and fingerprint(expected) in str(refusal.value)
    assert host.logins == []


def test_any_one_of_a_hosts_keys_can_be_the_pinned_one(server):
    host = server("ssh-ed25519", "ecdsa-sha2-nistp256")
    for key in host.keys:
        log_in(login_to(host, key))
    assert host.logins == ["me", "me"]


@pytest.fixture
def watched(server, monkeypatch):
    """A host behind a bastion, with the hooks around its commands."""
    gate, host = server(), server()
    gate.behind["inside.test"] = host
    monkeypatch.setattr(hooks, "pulumi", Mock(RunError=pulumi.RunError))
    made = hooks.HostHooks("", reboot_timeout=1200)
    made.keys.expect("gpu-1", login_to(host, host.key, host="inside.test", bastion=login_to(gate, gate.key)))
    check = next(call.args[1] for call in hooks.pulumi.ResourceHook.call_args_list if "key" in call.args[0])
    return SimpleNamespace(gate=gate, host=host, check=check, resume=hooks.pulumi.ErrorHook.call_args.args[1])


@pytest.mark.parametrize("changed", ["host", "gate"])
def test_a_remote_command_fails_before_its_first_try_with_the_key_that_was_found(watched, changed):
    impostor = getattr(watched, changed)
    impostor.rekey()
    with pytest.raises(pulumi.RunError) as refusal:
        asyncio.run(watched.check(SimpleNamespace(name="gpu-1-prepare")))
    assert impostor.key in str(refusal.value)


def test_a_good_host_is_looked_at_once_and_a_silent_one_is_left_to_the_provider(watched):
    watched.host.stop()
    for command in ("gpu-1-prepare", "gpu-1-member"):
        asyncio.run(watched.check(SimpleNamespace(name=command)))
    assert len(watched.gate.logins) == 1


def test_a_key_that_changes_during_a_reboot_is_not_waited_out(watched):
    watched.host.rekey()
    errors = ["proxy: after 10 failed attempts: ssh: handshake failed: EOF", REBOOT]

    assert not asyncio.run(watched.resume(SimpleNamespace(urn="u", name="gpu-1-prepare", errors=errors)))
    assert watched.host.key in hooks.pulumi.log.warn.call_args.args[0]


@pytest.fixture
def contact(monkeypatch, capsys):
    """Runs the task as the provider does, which hands it its last output."""

    def run(host, parked=False):
        request = {"login": Keyring().describe(login_to(host, None)), "parked": parked}
        first_contact.remember(request, {"keys": []})
        monkeypatch.setenv("PULUMI_COMMAND_STDOUT", output := capsys.readouterr().out.strip())
        return output.partition(" ")[2]

    monkeypatch.delenv("PULUMI_COMMAND_STDOUT", raising=False)
    return run


def test_the_key_of_the_first_contact_holds_until_the_address_changes(server, contact):
    host, other = server(), server()
    assert contact(host, parked=True) == ""
    assert (first := contact(host)) == host.key

    host.rekey()

    assert [contact(host), contact(host, parked=True), contact(host)] == [first] * 3
    assert contact(other) == other.key


def test_first_contact_waits_for_a_boot_but_not_for_ever(server, contact, monkeypatch):
    host = server()
    host.stop()
    clock = iter(range(0, 1000, 100))
    monkeypatch.setattr(first_contact, "time", waits := Mock(monotonic=lambda: next(clock)))
    with pytest.raises(TaskFailed, match="park it"):
        contact(host)
    assert waits.sleep.call_count == 3
