"""The process that holds the demo's lab after `make demo` has returned."""

import fcntl
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from ..errors import LabError
from ..progress import say
from ..site import Lab
from ..toolchain import ensure_pulumi
from .story import HOSTS, TOOLS, tell

_LOG, _LOCK, _READY = TOOLS / "log", TOOLS / "keeper", TOOLS / "ready"


def start() -> bool:
    """Start a keeper, and show what it prints until the cluster is up or it has failed."""
    stop()
    TOOLS.mkdir(parents=True, exist_ok=True)
    with _LOG.open("w") as sink, _LOG.open() as source:
        argv = [sys.executable, "-u", "-m", __package__, "keep"]
        keeper = subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink, start_new_session=True
        )
        try:
            while True:
                over = _READY.exists() or keeper.poll() is not None
                print(source.read(), end="", flush=True)
                if over:
                    return _READY.exists()
                time.sleep(0.2)
        except KeyboardInterrupt:
            stop()
            return False


def keep() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with _LOCK.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        print(os.getpid(), file=lock, flush=True)
        try:
            with ExitStack() as running:
                pulumi = running.enter_context(ThreadPoolExecutor()).submit(ensure_pulumi)
                lab = running.enter_context(Lab(HOSTS))
                pulumi.result()
                tell(lab)
                _READY.touch()
                while True:
                    signal.pause()
        except LabError as error:
            sys.exit(str(error))
        finally:
            for name in ("ready", "kubectl", "pulumi"):
                (TOOLS / name).unlink(missing_ok=True)


def stop() -> bool:
    """Only a live keeper holds the lock, so the process id beside it is never a stranger's."""
    with suppress(FileNotFoundError), _LOCK.open() as lock:
        # Until it is ready, it may be waiting for builds.
        send = os.kill if _READY.exists() else os.killpg
        _READY.unlink(missing_ok=True)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("stopping the demo")
            send(int(lock.read()), signal.SIGTERM)
            fcntl.flock(lock, fcntl.LOCK_EX)
            return True
    return False
