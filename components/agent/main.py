"""The agent's actions. Each takes its request as JSON on standard input."""

import fcntl
import json
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from . import etcd, ownership
from .errors import REBOOTING, Rebooting, Refusal
from .host import AGENT_PATH, Host
from .membership import become_member
from .record import SPEC_PATH, is_member, load_record
from .report import log_to_file, say
from .reset import reset
from .runner import Runner, stored_spec
from .step import Spec
from .steps.order import STEPS
from .steps.registries import Registries

COPY_PREFIX = ".gpucluster-agent-"
_DEADLINE_MINUTES = 90


def _take_secrets(host: Host, request: Spec) -> None:
    ownership.claim(host, request)
    # A new password changes this command alone.
    if is_member(host, record := load_record(host)) and host.exists(SPEC_PATH):
        Runner(host, stored_spec(host), record, [Registries]).restore(Registries.section)


def _prepare(host: Host, spec: Spec) -> None:
    record = load_record(host)
    ownership.check_owner(host, record, spec["cluster"], spec["node"]["name"])
    if host.has_program("cloud-init") and not record.is_bound:
        host.attempt(
            "cloud-init", "status", "--wait", timeout=900
        )  # It installs packages and edits files too.
    Runner(host, spec, record, STEPS).prepare()


_ACTIONS: dict[str, Callable[[Host, Spec], object]] = {
    "identity": ownership.read_identity,
    "permit": ownership.permit_init,
    "secrets": _take_secrets,
    "prepare": _prepare,
    "member": become_member,
    "remove-etcd-member": etcd.remove_member,
    "reset": reset,
}


def main(argv: Sequence[str]) -> int:
    archive, action = Path(argv[0]), argv[1]
    host = Host(log=log_to_file)
    os.umask(0o022)
    place = ""
    try:
        if action == "boot":
            # Without the lock: a run that holds it may be waiting for this very unit.
            Runner(host, stored_spec(host), load_record(host), STEPS).restore(argv[2])
            return 0
        request = json.loads(sys.stdin.buffer.read())
        node = request["node"]
        place = f"{node if isinstance(node, str) else node['name']}: "
        with _alone_and_detached():
            answer = _ACTIONS[action](host, request)
            if action == "secrets":
                _install(host, archive)
            if action == "reset" and not host.exists(AGENT_PATH):
                _drop_other_uploads(archive)
        if answer is not None:
            print(json.dumps(answer))  # Not through the log: it may hold keys.
    except Rebooting as news:
        say(host, f"{place}{news}")
        return REBOOTING
    except (Refusal, OSError) as error:
        say(host, f"{place}{error}", descriptor=2)
        return 1
    return 0


@contextmanager
def _alone_and_detached() -> Iterator[None]:
    """Work outlives its connection, so a retry waits for it, and a deadline ends it."""

    def give_up(*_: object) -> None:
        raise Refusal(f"gave up after {_DEADLINE_MINUTES} minutes. See /var/log/gpucluster.log on the host.")

    signal.signal(signal.SIGHUP, lambda *_: None)
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(_DEADLINE_MINUTES * 60)
    with open(os.open("/run/gpucluster.lock", os.O_WRONLY | os.O_CREAT, 0o600), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _install(host: Host, archive: Path) -> None:
    """Keep a copy that only root can change, for units that run at boot."""
    host.write(AGENT_PATH, archive.read_bytes())
    _drop_other_uploads(archive)


def _drop_other_uploads(archive: Path) -> None:
    for upload in archive.parent.glob(f"{COPY_PREFIX}*.pyz"):
        if upload != archive:
            upload.unlink()
