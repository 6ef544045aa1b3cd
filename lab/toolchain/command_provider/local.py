"""Run a `local.Command`."""

import asyncio
import os
import signal
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress

from .job import Job, Transcript, go_reason, previous_output
from .values import Properties


async def run(job: Job, command: str, state: Properties) -> Properties:
    transcript = Transcript(job, state.get("logging"))
    if job.stopped.is_set():
        return transcript.finish(command, job.stop_reason)
    interpreter = state.get("interpreter") or ["/bin/sh", "-c"]
    folder = state.get("dir") or None
    try:
        process = await asyncio.create_subprocess_exec(
            *interpreter,
            command,
            cwd=folder,
            env={**os.environ, **state.get("environment", {}), **previous_output(state)},
            stdin=PIPE if state.get("stdin") else DEVNULL,
            stdout=PIPE,
            stderr=PIPE,
        )
    except OSError as error:
        action = "chdir" if folder and error.filename == folder else "fork/exec"
        return transcript.finish(command, f"{action} {error.filename}: {go_reason(error.strerror)}")

    async def collect(name: str, stream: asyncio.StreamReader | None) -> None:
        while stream and (data := await stream.read(1 << 16)):
            transcript.add(name, data)

    killer = asyncio.create_task(_kill_when_stopped(job, process))
    await asyncio.gather(
        _feed(process, state.get("stdin", "")),
        collect("stdout", process.stdout),
        collect("stderr", process.stderr),
    )
    status = await process.wait()
    killer.cancel()
    if status < 0:
        return transcript.finish(command, f"signal: {go_reason(signal.strsignal(-status))}")
    return transcript.finish(command, f"exit status {status}" if status else None)


async def _feed(process: Process, text: str) -> None:
    if process.stdin:
        # A command need not read its input.
        with suppress(ConnectionError):
            process.stdin.write(text.encode())
            await process.stdin.drain()
        process.stdin.close()


async def _kill_when_stopped(job: Job, process: Process) -> None:
    await job.stopped.wait()
    with suppress(ProcessLookupError):
        process.kill()
