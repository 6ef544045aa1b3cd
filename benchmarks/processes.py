"""The time and memory of a command and of all that it starts."""

import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

import psutil

from lab.errors import LabError
from lab.project import Project

_PARTS = {
    "pulumi-language-python-exec": "program",
    "pulumi-language-python": "language host",
    "pulumi-resource-kubernetes": "Kubernetes provider",
    "command_provider": "command provider",
    "pulumi-resource-command": "command provider",
}


def watch(project: Project, argv: Sequence[str | Path]) -> dict[str, float]:
    """Seconds; the peak of the summed memory; and each part's processor time and peak, as last seen."""
    readings = {"MB": 0.0}
    with TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = project.start(argv, stdin=None, stdout=log, start_new_session=True)
        while not _ends_within(process, 0.2):
            members = list(_members(process.pid))
            readings["MB"] = max(readings["MB"], sum(memory for _, _, memory in members))
            for part, busy, memory in members:
                for name, value in ((f"{part} s", busy), (f"{part} MB", memory)):
                    readings[name] = max(readings.get(name, 0), value)
        readings["s"] = time.perf_counter() - started
        if process.returncode:
            log.seek(0)
            raise LabError(log.read()[-4000:])
    return readings


def _ends_within(process: subprocess.Popen[str], seconds: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    return process.returncode is not None


def _members(leader: int) -> Iterator[tuple[str, float, float]]:
    engine = psutil.Process(leader)
    for process in (engine, *engine.children(recursive=True)):
        with suppress(psutil.Error):
            command, busy = " ".join(process.cmdline()), process.cpu_times()
            part = next((part for sign, part in _PARTS.items() if sign in command), "other")
            yield (
                "engine" if process is engine else part,
                busy.user + busy.system,
                process.memory_info().rss / 1e6,
            )
