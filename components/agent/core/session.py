"""One command of the agent: its lock, its deadline, and whether its SSH connection is still open."""

import fcntl
import os
import select
import signal
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from .errors import Abandoned, Refusal
from .host import RUN_DIR, Host

DEADLINE_SECONDS = 90 * 60
_LOCK = "/run/gpucluster.lock"
_NEWEST = f"{RUN_DIR}/newest-command"
_newest_at_the_start: dict[Host, str | None] = {}


@contextmanager
def alone_and_detached(host: Host, displaces: bool = False) -> Iterator[None]:
    """Take the host's lock, survive a lost connection, and stop at a deadline.

    Because a command outlives its connection, a retry waits for the lock. With `displaces`, this command ends
    every earlier command that is still waiting, since a dead connection may look alive for hours.
    """

    def give_up(*_: object) -> None:
        raise Refusal(
            f"gave up after {DEADLINE_SECONDS // 60} minutes. See /var/log/gpucluster.log on the host."
        )

    signal.signal(signal.SIGHUP, lambda *_: None)
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(DEADLINE_SECONDS)
    host.path(RUN_DIR).mkdir(parents=True, exist_ok=True)
    if displaces:
        host.set(_NEWEST, uuid.uuid4().hex)
    _newest_at_the_start[host] = host.read(_NEWEST)
    with _lock_file(host) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # Waiting commands do not get the lock in order, so a newer one may have arrived meanwhile.
        if displaces:
            _stop_if_displaced(host)
        yield


@contextmanager
def if_alone(host: Host) -> Iterator[bool]:
    """Take the host's lock if no command has it."""
    with _lock_file(host) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            yield False
        else:
            yield True


def is_busy(host: Host) -> bool:
    with if_alone(host) as alone:
        return not alone


def _lock_file(host: Host) -> TextIO:
    return open(os.open(host.path(_LOCK), os.O_WRONLY | os.O_CREAT, 0o600), "w")


def keep_waiting(host: Host) -> None:
    """Call this in each round of a wait that has its own time limit.

    It restarts the command's deadline, and raises `Abandoned` if the connection is gone or a newer command
    has arrived.
    """
    if signal.alarm(0):
        signal.alarm(DEADLINE_SECONDS)
    _stop_if_displaced(host)
    output = select.poll()
    output.register(1, select.POLLERR | select.POLLHUP)
    if output.poll(0):
        raise Abandoned("the connection is gone.")


def _stop_if_displaced(host: Host) -> None:
    if host in _newest_at_the_start and host.read(_NEWEST) != _newest_at_the_start[host]:
        raise Abandoned("a newer run has come to this host.")
