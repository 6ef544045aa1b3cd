"""The hook that brings a host its agent and secrets, against an SSH server on loopback."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import asyncssh
import pulumi
import pytest

from components.config.model.inventory import Login
from components.nodes.run import claims
from components.nodes.transport import agent_archive, delivery, ssh
from components.nodes.transport.key_watch import KeyWatch
from components.nodes.transport.ssh import key_text

from ...ssh_site import new_key

REQUEST = {"cluster": "lab", "node": "gpu-1", "files": {"registry": "a password"}}


@contextmanager
def all_threads_waiting():
    """As in a large stack, where each thread of the loop's pool waits for a resource."""
    loop, done = asyncio.get_running_loop(), threading.Event()
    loop.set_default_executor(ThreadPoolExecutor(1))
    loop.run_in_executor(None, done.wait)
    try:
        yield
    finally:
        done.set()


class FakeSshd:
    """Its home folder is real. `answers` are the agent's: a status and a text, or None to cut the line."""

    def __init__(self, home):
        self.home, self.key = home, asyncssh.generate_private_key("ssh-ed25519")
        self.answers, self.commands, self.uploads, self.is_full = [], [], 0, False
        self.logins, self.refusals = 0, 0

    async def listen(self):
        host = self

        class Door(asyncssh.SSHServer):
            def begin_auth(self, username):
                host.logins += 1
                return host.logins <= host.refusals

        class Files(asyncssh.SFTPServer):
            def write(self, file, offset, data):
                host.uploads += offset == 0
                if host.is_full:
                    raise asyncssh.SFTPFailure("Failure")
                return super().write(file, offset, data)

        return await asyncssh.create_server(
            Door,
            "127.0.0.1",
            0,
            server_host_keys=[self.key],
            sftp_factory=lambda channel: Files(channel, chroot=bytes(self.home)),
            process_factory=self._serve,
        )

    async def _serve(self, process):
        self.commands.append((process.command, json.loads(await process.stdin.read())))
        if not (answer := self.answers.pop(0) if self.answers else (0, "")):
            process.channel.get_connection().abort()
            return
        (process.stderr if answer[0] else process.stdout).write(answer[1])
        process.exit(answer[0])

    def claim(self, pinned=None, is_on=True, hook=claims.Claims.make):
        async def from_the_program(made):
            with all_threads_waiting():
                await asyncio.wait_for(hook(made, SimpleNamespace(name="gpu-1-prepare")), 10)

        async def serve():
            async with await self.listen() as server:
                login = Login("127.0.0.1", server.get_port(), "me", None, pinned or key_text(self.key))
                if not is_on:
                    server.close()
                made = claims.Claims(KeyWatch())
                made.expect("gpu-1", login, SimpleNamespace(future=AsyncMock(return_value=REQUEST)))
                await asyncio.to_thread(asyncio.run, from_the_program(made))

        asyncio.run(serve())

    def files(self):
        return {file.name: file.read_bytes() for file in self.home.iterdir()}


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    monkeypatch.setattr(claims, "pulumi", Mock(RunError=pulumi.RunError))
    monkeypatch.setattr(delivery, "_FIRST_PAUSE", 0)
    return FakeSshd(tmp_path)


def test_the_agent_is_uploaded_once_and_the_secrets_go_by_standard_input(host):
    host.claim()
    host.claim()

    name = agent_archive.name_on_hosts()
    assert (host.files(), host.uploads) == ({name: agent_archive.archive()}, 1)
    assert host.commands == [(f"python3 {name} secrets", REQUEST)] * 2


def test_a_copy_that_was_cut_short_is_replaced(host):
    (host.home / agent_archive.name_on_hosts()).write_bytes(agent_archive.archive()[:1000])

    host.claim()

    assert list(host.files().values()) == [agent_archive.archive()]


def test_a_draft_that_the_agent_of_another_host_with_this_home_removed_is_no_error(host, monkeypatch):
    async def lose_the_race(*_):
        (host.home / agent_archive.name_on_hosts()).write_bytes(agent_archive.archive())
        raise asyncssh.SFTPFailure("Stale file handle")

    monkeypatch.setattr(asyncssh.SFTPClient, "posix_rename", lose_the_race)

    host.claim()

    assert list(host.files()) == [agent_archive.name_on_hosts()] and len(host.commands) == 1


def test_a_login_script_that_never_ends_fails_the_run(host, monkeypatch):
    async def block(*_, **__):
        await asyncio.Event().wait()

    monkeypatch.setattr(ssh, "CONNECT_SECONDS", 1)
    monkeypatch.setattr(delivery, "_ATTEMPTS", 1)
    monkeypatch.setattr(asyncssh.SSHClientConnection, "start_sftp_client", block)
    monkeypatch.setattr(host, "_serve", block)

    with pytest.raises(pulumi.RunError, match="runs no command within 1 s"):
        host.claim()


def test_a_cut_connection_is_tried_again(host):
    host.answers = [None, None]

    host.claim()

    assert len(host.commands) == 3


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ((1, 'gpu-1: this host belongs to the cluster "east"'), 'belongs to the cluster "east"'),
        ((127, "bash: python3: command not found"), "Install python3"),
    ],
)
def test_a_refusal_is_final_and_given_in_its_own_words(host, answer, words):
    host.answers = [answer]

    with pytest.raises(pulumi.RunError, match=f"^gpu-1: (?!gpu-1).*{words}"):
        host.claim()

    assert len(host.commands) == 1


def test_a_host_with_another_key_gets_nothing(host):
    with pytest.raises(pulumi.RunError, match="Nothing was sent to it"):
        host.claim(pinned=new_key())

    assert (host.files(), host.commands) == ({}, [])


@pytest.mark.parametrize("hook", [claims.Claims.require_an_answer, claims.Claims.make])
def test_a_host_that_is_off_is_named_with_the_way_to_go_on(host, hook):
    with pytest.raises(pulumi.RunError, match=r"^gpu-1: SSH to me@127.0.0.1.* park it"):
        host.claim(is_on=False, hook=hook)


def test_a_full_home_is_named_and_keeps_no_part_of_the_upload(host):
    host.is_full = True

    with pytest.raises(pulumi.RunError, match="home folder is full"):
        host.claim()

    assert (host.files(), host.commands) == ({}, [])


def test_nothing_is_sent_before_the_state_has_recorded_the_edit(host):
    """Otherwise a cancel could leave secrets on the host that an undo would not replace."""
    host.claim(hook=claims.Claims.require_an_answer)

    assert (host.logins, host.files(), host.commands) == (1, {}, [])


def test_a_new_host_gets_time_to_learn_the_users_key(host):
    host.refusals = 3

    host.claim()

    assert (host.logins, len(host.commands)) == (4, 1)
