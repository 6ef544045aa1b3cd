"""Tells the cluster about the node's health: by a condition, and by Events for the Node and its pods."""

import time
from collections.abc import Mapping
from typing import Any

from ..contract.health import CONDITION, NEEDS_SERVICE, QUARANTINED, REASONS, REPORTED, condition_of
from ..kubernetes import pods
from ..kubernetes.own_node import OwnNode
from ..shared.digest import digest
from .ledger import Ledger

_MOST_NAMED = 8
_FOR_TEAMS = {
    QUARANTINED: "The node takes no new work, and is repaired once its work has ended.",
    NEEDS_SERVICE: "The node takes no new work until it has been serviced.",
}


def announce(own: OwnNode, node: Mapping[str, Any], ledger: Ledger) -> None:
    reason = REPORTED if ledger.fatal and not ledger.is_out else REASONS[ledger.stage]
    faults = "; ".join(map(str, ledger.fatal[:_MOST_NAMED]))
    status = str(bool(ledger.is_out or ledger.fatal))
    wanted = {"type": CONDITION, "status": status, "reason": reason, "message": faults or "No fatal fault."}
    present = condition_of(node)
    if not wanted.items() <= present.items():
        since = present["lastTransitionTime"] if present.get("status") == status else _now()
        own.set_condition(wanted | {"lastHeartbeatTime": _now(), "lastTransitionTime": since})
    news = digest([reason, faults, ledger.since])
    if ledger.told != news and (ledger.told or status == "True"):
        name, kind = node["metadata"]["name"], "Warning" if ledger.fatal else "Normal"
        text = f"{name} is {ledger.stage}." if not faults else f"{name} has a GPU fault: {faults}."
        # kubectl finds a Node's Events by its name in place of its UID.
        _post(own, {"kind": "Node", "name": name, "uid": name}, news, kind, f"Gpu{reason}", text)
        if ledger.fatal:
            text += f" {_FOR_TEAMS.get(ledger.stage, '')} This pod's results may be affected."
            for pod in filter(pods.is_workload, own.pods()):
                place = {key: pod["metadata"][key] for key in ("name", "namespace", "uid")}
                _post(own, {"kind": "Pod", **place}, news, kind, CONDITION, " ".join(text.split()))
    ledger.told = news


def _post(own: OwnNode, subject: Mapping[str, str], news: str, kind: str, reason: str, text: str) -> None:
    """The name follows from the news, so that a second attempt adds no second Event."""
    event = {
        "metadata": {"name": f"gpucluster-health.{digest([subject['uid'], news])[:24]}"},
        "involvedObject": {"apiVersion": "v1", **subject},
        "type": kind,
        "reason": reason,
        "message": text[:1000],
        "source": {"component": "gpucluster-health"},
        "firstTimestamp": _now(),
        "lastTimestamp": _now(),
        "count": 1,
    }
    path = f"/api/v1/namespaces/{subject.get('namespace', 'default')}/events"
    own.api.insist("POST", path, event, also=(201, 403, 404, 409))  # A namespace that is ending refuses it.


def _now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
