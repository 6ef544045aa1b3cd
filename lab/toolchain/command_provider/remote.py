"""Run a `remote.Command`."""

import signal
from contextlib import suppress
from typing import Any

import asyncssh
from asyncssh.packet import String

from .dial import connect
from .job import Failure, Job, Transcript, go_quote, previous_output
from .values import Properties

CUT_CONNECTION = "wait: remote command exited without exit status or exit signal"


async def run(job: Job, command: str, state: Properties) -> Properties:
    transcript = Transcript(job, state.get("logging"))
    async with connect(job, state["connection"]) as connection:
        try:
            channel, _ = await connection.create_session(
                lambda: _Session(job, state, transcript), command, encoding=None
            )
        except (asyncssh.Error, OSError):
            return transcript.finish(command, "EOF")
        # A command need not read its input.
        with suppress(OSError):
            channel.write(state.get("stdin", "").encode())
            channel.write_eof()
        await channel.wait_closed()
    return transcript.finish(command, _exit_error(channel))


def _exit_error(channel: asyncssh.SSHClientChannel[bytes]) -> str | None:
    if killed := channel.get_exit_signal():
        number = getattr(signal, f"SIG{killed[0]}", 0)
        return f"Process exited with status {128 + number} from signal {killed[0]}"
    status = channel.get_exit_status()
    if status is None:
        return CUT_CONNECTION
    return f"Process exited with status {status}" if status else None


class _Session(asyncssh.SSHClientSession[bytes]):
    def __init__(self, job: Job, state: Properties, transcript: Transcript) -> None:
        self._job = job
        self._state = state
        self._transcript = transcript

    def connection_made(self, chan: Any) -> None:
        # asyncssh sets variables without asking for an answer, so it never learns that sshd refused one.
        # It has no public way to ask, hence this step in front of its request to run the command.
        self._request = chan._make_request

        async def request(kind: bytes, *arguments: bytes) -> Any:
            if kind == b"exec":
                await self._send_environment()
            return await self._request(kind, *arguments)

        chan._make_request = request

    def data_received(self, data: bytes, datatype: int | None) -> None:
        self._transcript.add("stdout" if datatype is None else "stderr", data)

    def eof_received(self) -> bool:
        return True

    async def _send_environment(self) -> None:
        for name, value in self._state.get("environment", {}).items():
            if not await self._set(name, value, severity="error"):
                raise Failure(f"could not set environment variable {go_quote(name)}: ssh: setenv failed")
        for name, value in previous_output(self._state).items():
            await self._set(name, value, severity="warning")

    async def _set(self, name: str, value: str, severity: str) -> bool:
        accepted = bool(await self._request(b"env", String(name), String(value)))
        if not accepted:
            self._job.log(severity, f"Unable to set '{name}'. The SSH server must allow it with AcceptEnv.")
        return accepted
