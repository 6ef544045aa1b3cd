"""One run of the agent: its lock, its deadline, and whether anyone still listens."""

import fcntl
import os
import select
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from .errors import Abandoned, Refusal

DEADLINE_SECONDS = 90 * 60


@contextmanager
def alone_and_detached() -> Iterator[None]:
    """Work outlives its connection, so a retry waits for it, and a deadline ends it."""

    def give_up(*_: object) -> None:
        raise Refusal(
            f"gave up after {DEADLINE_SECONDS // 60} minutes. See /var/log/gpucluster.log on the host."
        )

    signal.signal(signal.SIGHUP, lambda *_: None)
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(DEADLINE_SECONDS)
    with open(os.open("/run/gpucluster.lock", os.O_WRONLY | os.O_CREAT, 0o600), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def keep_waiting() -> None:
    """For a wait with a limit of its own. It ends with the connection: no cancelled run reboots later."""
    if signal.alarm(0):
        signal.alarm(DEADLINE_SECONDS)
    output = select.poll()
    output.register(1, select.POLLERR | select.POLLHUP)
    if output.poll(0):
        raise Abandoned("the connection is gone, so this change waits for the next run.")
