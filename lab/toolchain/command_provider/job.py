"""One create, update or delete: its messages to the engine, its cancellation and its output."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from .values import Properties

_ESCAPES = dict(zip('\a\b\f\n\r\t\v"\\', 'abfnrtv"\\', strict=True))


class Failure(Exception):
    """The operation failed. The text reaches the user and `on_error` hooks, so it is the real provider's."""


@dataclass(eq=False)
class Job:
    log: Callable[[str, str], None]
    """Takes "status", "warning" or "error", and the text."""
    stopped: asyncio.Event = field(default_factory=asyncio.Event)
    stop_reason: str = ""

    def stop(self, reason: str) -> None:
        self.stop_reason = reason
        self.stopped.set()

    async def pause(self, seconds: float) -> None:
        try:
            await asyncio.wait_for(self.stopped.wait(), seconds)
        except asyncio.TimeoutError:
            return
        raise Failure(self.stop_reason)


class Transcript:
    """Collects what a command prints, and passes whole lines of the logged streams to the engine."""

    def __init__(self, job: Job, logging: str | None) -> None:
        self._job = job
        self._streams = {"stdout": bytearray(), "stderr": bytearray()}
        self._logged = [name for name in self._streams if logging in (None, "stdoutAndStderr", name)]
        self._both = bytearray()
        self._open_line = b""

    def add(self, stream: str, data: bytes) -> None:
        self._streams[stream] += data
        self._both += data
        if stream in self._logged:
            *lines, self._open_line = (self._open_line + data).split(b"\n")
            for line in lines:
                self._job.log("status", _text(line).removesuffix("\r"))

    def finish(self, command: str, error: str | None) -> Properties:
        if self._open_line:
            self._job.log("status", _text(self._open_line))
        if error is not None:
            raise Failure(f"{error}: running {go_quote(command)}:\n{_text(self._both)}")
        return {name: _text(data).removesuffix("\n") for name, data in self._streams.items()}


def previous_output(state: Properties) -> dict[str, str]:
    if not state.get("addPreviousOutputInEnv", True):
        return {}
    return {f"PULUMI_COMMAND_{name.upper()}": state[name] for name in ("stdout", "stderr") if state.get(name)}


def go_quote(text: str) -> str:
    """Quote like Go's %q."""
    return '"' + "".join(map(_escape, text)) + '"'


def go_reason(description: str | None) -> str:
    """Go spells the C library's error and signal names with a small first letter."""
    description = description or "unknown error"
    return description[0].lower() + description[1:]


def _escape(character: str) -> str:
    code = ord(character)
    if character in _ESCAPES:
        return "\\" + _ESCAPES[character]
    if character.isprintable():
        return character
    if code < 0x80:
        return f"\\x{code:02x}"
    return f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"


def _text(data: bytes | bytearray) -> str:
    return data.decode(errors="replace")
