"""What the rules for pods' traffic will do, in words. A policy lists a range for every possible node."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..kube.traffic import TEAM_LABEL
from .model import Item
from .preview import Step

_TEAM = "other teams' pods can no longer connect to its pods, unless a policy of its own admits them"
_OPEN = "every pod can connect to its pods, unless a policy of its own narrows that"
_ADD_ON = "admits only the nodes, Prometheus, Grafana and monitoring.clients, besides ports meant for teams"
_NFS = (
    "Pods and VMs can no longer open connections of their own to NFS servers. Volumes are not affected. "
    "If a guest mounts a server itself, list that server under network.openNfsServers."
)


def policy_item(subject: str, step: Step) -> Item:
    old, new = (inputs.get("spec") or {} for inputs in step.inputs)
    if step.operation == "create" and not (_holds(new) and new.get("ingress")):
        return Item(subject, "is added")
    action = "is added" if step.operation == "create" else "changes"
    if not _holds(new):
        return Item(subject, action, details=[_OPEN] if _holds(old) else [])
    if _holds(old):
        return Item(subject, action, details=["it admits other sources than before"])
    is_team = not new.get("ingress") or TEAM_LABEL in str(new["ingress"][0]["from"][0])
    # A policy that is updated is in a namespace that may have work in it.
    return Item(subject, action, details=[_TEAM if is_team else _ADD_ON], disrupts=action == "changes")


def firewall_warnings(steps: Iterable[Step]) -> list[str]:
    edits = (step.requests for step in steps if step.name.endswith("-prepare") and step.operation == "update")
    return [_NFS] if any("podFirewall" in new and "podFirewall" not in old for old, new in edits) else []


def _holds(spec: Mapping[str, Any]) -> bool:
    """A team that is not isolated has policies that select no pod."""
    return bool(spec) and TEAM_LABEL not in str(spec.get("podSelector"))
