"""The agent's actions. Each takes its request as JSON on standard input."""

import json
import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from .actions import (
    adoption,
    certificates,
    hardware,
    health,
    images,
    inspection,
    restore,
    vendor_report,
    vitals,
)
from .actions.membership import become_member, sections_that_wait
from .actions.own_turn import take_turn
from .actions.reset import finish_removal, reset
from .contract import driver_repositories, requests
from .contract.host_spec import HostSpec
from .contract.member import MemberRequest
from .contract.requests import Action, NodeRequest, RequestT, SecretsRequest
from .copies import holding, sending
from .core import ownership
from .core.errors import REBOOTING, Rebooting, Refusal, explained
from .core.host import AGENT_PATH, COPY_PREFIX, Host
from .core.record import is_member, load_record, stored_spec
from .core.report import log_to_file, say
from .core.runner import Runner
from .core.session import alone_and_detached
from .health import watcher, wishes
from .kubernetes import etcd, join_token, rollback, snapshots
from .steps.order import STEPS
from .system import pod_ports

_Handler = Callable[[Host, Any], object]


def _take_secrets(host: Host, request: SecretsRequest) -> None:
    ownership.claim(host, request)
    finish_removal(host, request)


def _prepare(host: Host, request: HostSpec) -> None:
    spec, record = driver_repositories.in_full(request), load_record(host)
    ownership.check_owner(host, record, spec["cluster"], spec["node"]["name"])
    if host.has_program("cloud-init") and not record.is_bound:
        # Wait for cloud-init, which also installs packages and edits files.
        host.attempt("cloud-init", "status", "--wait", timeout=900)
    if postponed := sections_that_wait(host, record):
        wishes.owe_a_turn(host)
    Runner(host, spec, record, STEPS, postponed).prepare()
    # The time makes the output differ from the last one, which makes Pulumi run `member` again too.
    news = f"prepared at {time.time():.3f}"
    if not is_member(host, record):
        images.pull_ahead(host, spec, record)
        news += f", {join_token.TO_JOIN}"
    say(host, news)


def _member(host: Host, spec: MemberRequest) -> None:
    try:
        become_member(host, spec)
    finally:
        # After a failure, a retry of the same run may already be waiting, and needs the token.
        if is_member(host, load_record(host)):
            join_token.forget(host)


def _withdraw(host: Host, request: NodeRequest) -> None:
    record = load_record(host)
    ownership.check_owner(host, record, request["cluster"], request["node"])
    Runner(host, stored_spec(host), record, STEPS).withdraw()


def _run_job(host: Host, name: str) -> None:
    with alone_and_detached(host) if name in ("certificates", "turn", rollback.JOB) else nullcontext():
        if name == rollback.JOB:
            rollback.recover(host)
        elif name == "turn":
            take_turn(host)
        elif is_member(host, load_record(host)) and name in (spec := stored_spec(host)):
            _JOBS[name](host, spec)


_JOBS: dict[str, Callable[[Host, HostSpec], None]] = {
    "certificates": certificates.renew_if_due,
    "snapshots": snapshots.take_scheduled,
    "copies": sending.send,
    "holder": holding.offer,
    "metrics": vitals.write_metrics,
}


def _serve(action: Action[RequestT], handler: Callable[[Host, RequestT], object]) -> dict[str, _Handler]:
    """Lets mypy check that each handler takes the request type of its action."""
    return {action: handler}


_ACTIONS = {
    **_serve(requests.IDENTITY, ownership.read_identity),
    **_serve(requests.PERMIT, ownership.permit_init),
    **_serve(requests.SECRETS, _take_secrets),
    **_serve(requests.PREPARE, _prepare),
    **_serve(requests.JOIN_TOKEN, join_token.receive),
    **_serve(requests.MEMBER, _member),
    **_serve(requests.WITHDRAW, _withdraw),
    **_serve(requests.REMOVE_ETCD_MEMBER, etcd.remove_member),
    **_serve(requests.RESET, reset),
    **_serve(requests.SNAPSHOT, snapshots.hand_over),
    **_serve(requests.LIST_COPIES, holding.list_copies),
    **_serve(requests.READ_COPY, holding.hand_over),
    **_serve(requests.REQUIRE_BARE, restore.require_bare),
    **_serve(requests.STAGE_RESTORE, restore.stage),
    **_serve(requests.COMPARE, adoption.compare),
    **_serve(requests.PERMIT_ADOPTION, adoption.permit),
    **_serve(requests.DESCRIBE, hardware.describe),
    **_serve(requests.INSPECT, inspection.inspect),
    **_serve(requests.VITALS, vitals.read),
    **_serve(requests.HEALTH, health.read),
    **_serve(requests.QUICK_TEST, health.test),
    **_serve(requests.RELEASE, health.release),
    **_serve(requests.REPORT, vendor_report.collect),
}
# These actions only read, so they need not wait for a command that is changing the host.
_READERS = (
    requests.SNAPSHOT,
    requests.LIST_COPIES,
    requests.READ_COPY,
    requests.COMPARE,
    requests.DESCRIBE,
    requests.INSPECT,
    requests.VITALS,
    requests.HEALTH,
    requests.QUICK_TEST,
    requests.REPORT,
)
# A join that has lost its connection may still own the lock, so a new token must not wait for the lock.
# A release waits for the watcher, which may need the lock.
_WITHOUT_THE_LOCK = (*_READERS, requests.JOIN_TOKEN, requests.RELEASE)
# These actions bring newer settings, so they end any earlier command that is still waiting on the host.
_DISPLACING = (requests.SECRETS, requests.PREPARE, requests.MEMBER, requests.RESET)
_UNLOGGED = ("describe", "inspect", "vitals", "metrics", "copies", "holder", "health", "report", "watch")


def main(argv: Sequence[str]) -> int:
    archive, action = Path(argv[0]), argv[1]
    host = Host() if argv[-1] in _UNLOGGED else Host(log=log_to_file)
    os.umask(0o022)
    place = ""
    try:
        if action == "boot":
            # Do not take the lock: the command that owns it may be waiting for this systemd unit.
            Runner(host, stored_spec(host), load_record(host), STEPS).restore(argv[2])
            return 0
        if action == "job":
            _run_job(host, argv[2])
            return 0
        if action == "watch":
            watcher.watch(host)
            return 0
        if action == "pod-ports":
            pod_ports.follow(Host(), argv[2])
            return 0
        request = json.loads(sys.stdin.buffer.read())
        node = request["node"]
        place = f"{node if isinstance(node, str) else node['name']}: "
        alone = alone_and_detached(host, displaces=action in _DISPLACING)
        with nullcontext() if action in _WITHOUT_THE_LOCK else alone:
            answer = _ACTIONS[action](host, request)
            if action == requests.SECRETS:
                _install(host, archive)
            if action == requests.RESET and not host.exists(AGENT_PATH):
                _drop_other_uploads(archive)
        if answer is not None:
            print(json.dumps(answer))  # The answer may contain keys, so it is not logged.
    except Rebooting as news:
        say(host, f"{place}{news}")
        return REBOOTING
    except (Refusal, OSError) as error:
        say(host, f"{place}{explained(error)}", descriptor=2)
        return 1
    return 0


def _install(host: Host, archive: Path) -> None:
    """Keep a copy of the agent that only root can change, for the systemd units that run at boot."""
    host.write(AGENT_PATH, archive.read_bytes())
    _drop_other_uploads(archive)


def _drop_other_uploads(archive: Path) -> None:
    for upload in archive.parent.glob(f"{COPY_PREFIX}*.pyz"):
        if upload != archive:
            upload.unlink(missing_ok=True)  # Hosts may share a home folder.
