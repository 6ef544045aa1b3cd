"""A `pulumi up` in the background, and its sudden end."""

import os
import signal
from contextlib import suppress
from pathlib import Path


def start_up(cluster):
    log = (cluster.folder / "up.log").open("w")
    command = [cluster.toolchain.pulumi, "up", "--yes", "--skip-preview", "--non-interactive"]
    with log:
        return cluster.start(command, stdin=None, stdout=log, start_new_session=True)


def output(cluster):
    return (cluster.folder / "up.log").read_text()


def kill(process):
    """With all that it started, as when a CI runner loses its power."""
    while members := [pid for pid in map(int, filter(str.isdigit, os.listdir("/proc"))) if _in(pid, process)]:
        for pid in members:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    process.wait()


def _in(pid, process):
    with suppress(OSError):
        state, _, _, session = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:4]
        return int(session) == process.pid and state != "Z"
    return False
