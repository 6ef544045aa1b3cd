"""The agent's actions. Each takes its request as JSON on standard input."""

import json
import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path

from . import (
    adoption,
    certificates,
    etcd,
    hardware,
    images,
    inspection,
    ownership,
    restore,
    snapshots,
    vitals,
)
from .errors import REBOOTING, Rebooting, Refusal
from .host import AGENT_PATH, COPY_PREFIX, Host
from .membership import become_member
from .record import SPEC_PATH, is_member, load_record, stored_spec
from .report import log_to_file, say
from .reset import finish_removal, reset
from .runner import Runner
from .session import alone_and_detached
from .step import Spec
from .steps.order import STEPS
from .steps.registries import Registries


def _take_secrets(host: Host, request: Spec) -> None:
    ownership.claim(host, request)
    finish_removal(host, request)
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
    if not is_member(host, record):
        images.pull_ahead(host, spec, record)
    say(host, f"prepared at {time.time():.3f}")  # A new output has `member` run too.


def _withdraw(host: Host, request: Spec) -> None:
    record = load_record(host)
    ownership.check_owner(host, record, request["cluster"], request["node"])
    Runner(host, stored_spec(host), record, STEPS).withdraw()


def _run_job(host: Host, name: str) -> None:
    with alone_and_detached() if name == "certificates" else nullcontext():
        if is_member(host, load_record(host)) and name in (spec := stored_spec(host)):
            _JOBS[name](host, spec)


_JOBS = {
    "certificates": certificates.renew_if_due,
    "snapshots": snapshots.take_scheduled,
    "metrics": vitals.write_metrics,
}
_ACTIONS: dict[str, Callable[[Host, Spec], object]] = {
    "identity": ownership.read_identity,
    "permit": ownership.permit_init,
    "secrets": _take_secrets,
    "prepare": _prepare,
    "member": become_member,
    "withdraw": _withdraw,
    "remove-etcd-member": etcd.remove_member,
    "reset": reset,
    "snapshot": snapshots.hand_over,
    "require-bare": restore.require_bare,
    "stage-restore": restore.stage,
    "compare": adoption.compare,
    "permit-adoption": adoption.permit,
    "describe": hardware.describe,
    "inspect": inspection.inspect,
    "vitals": vitals.read,
}
# These change nothing, so they need not wait for a run that does.
_READERS = ("snapshot", "compare", "describe", "inspect", "vitals")
_UNLOGGED = ("describe", "inspect", "vitals", "metrics")


def main(argv: Sequence[str]) -> int:
    archive, action = Path(argv[0]), argv[1]
    host = Host() if argv[-1] in _UNLOGGED else Host(log=log_to_file)
    os.umask(0o022)
    place = ""
    try:
        if action == "boot":
            # Without the lock: a run that holds it may be waiting for this very unit.
            Runner(host, stored_spec(host), load_record(host), STEPS).restore(argv[2])
            return 0
        if action == "job":
            _run_job(host, argv[2])
            return 0
        request = json.loads(sys.stdin.buffer.read())
        node = request["node"]
        place = f"{node if isinstance(node, str) else node['name']}: "
        with nullcontext() if action in _READERS else alone_and_detached():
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


def _install(host: Host, archive: Path) -> None:
    """Keep a copy that only root can change, for units that run at boot."""
    host.write(AGENT_PATH, archive.read_bytes())
    _drop_other_uploads(archive)


def _drop_other_uploads(archive: Path) -> None:
    for upload in archive.parent.glob(f"{COPY_PREFIX}*.pyz"):
        if upload != archive:
            upload.unlink()
