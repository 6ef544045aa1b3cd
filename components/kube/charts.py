"""A Helm release as data, and the values that most charts need."""

from dataclasses import dataclass
from typing import Any

from ..agent.shared.merge import deep_merge
from ..config.add_ons.record import AddOn, Pin
from ..config.model.stack import Stack

CONTROL_PLANE_TOLERATION = {
    "key": "node-role.kubernetes.io/control-plane",
    "operator": "Exists",
    "effect": "NoSchedule",
}
# DaemonSets tolerate every taint, and their node selectors decide where they run. A list of the pools' taints
# would change whenever a node with a new taint is added, and that would restart every pod.
ANY_TAINT = [{"operator": "Exists"}]
SITE_CONFIG = "site"
"""The ConfigMap that gives a namespace the site's certificate authorities."""
CA_FILE = "ca.crt"


@dataclass(frozen=True)
class Chart:
    """A Helm release. `values` already includes the values from the stack file."""

    release: str
    namespace: str
    pin: Pin
    values: dict[str, Any]
    without: str = ""
    """A folder of the chart that is left out."""


def chart_for(stack: Stack, add_on: AddOn, release: str, ours: dict[str, Any]) -> Chart:
    """The add-on's release. The stack file's version, source and values override gpucluster's defaults."""
    values = deep_merge(ours, stack.addons.settings(add_on.key).values)
    return Chart(release, add_on.namespace or release, add_on.pinned(stack), values)


def controller_tolerations(stack: Stack) -> list[dict[str, str]]:
    """Lets a controller start on a control plane, so that it depends on no worker."""
    taints = {(taint.key, taint.effect) for node in stack.control_planes for taint in node.taints}
    own = [{"key": key, "operator": "Exists", "effect": effect} for key, effect in sorted(taints)]
    return [CONTROL_PLANE_TOLERATION, *own]
