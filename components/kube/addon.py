"""An add-on as data: what a feature's pure functions return."""

from dataclasses import dataclass
from typing import Any

from ..config.stack import Stack
from ..config.versions import Pin
from .merge import deep_merge

CONTROL_PLANE_TOLERATION = {
    "key": "node-role.kubernetes.io/control-plane",
    "operator": "Exists",
    "effect": "NoSchedule",
}
# Node selectors confine DaemonSets. A list of the pools' taints would change, and restart every
# pod, whenever a node with a new taint is added.
ANY_TAINT = [{"operator": "Exists"}]
SITE_CONFIG = "site"
"""The ConfigMap that gives a namespace the site's authorities."""
CA_FILE = "ca.crt"


@dataclass(frozen=True)
class Chart:
    """A Helm release. Its values already hold the user's."""

    release: str
    namespace: str
    pin: Pin
    values: dict[str, Any]


def chart_for(stack: Stack, key: str, release: str, namespace: str, ours: dict[str, Any]) -> Chart:
    """The release of `addons.<key>`, with the stack's version, source and values over ours."""
    return Chart(
        release, namespace, stack.addons.pin(key), deep_merge(ours, stack.addons.settings(key).values)
    )


def controller_tolerations(stack: Stack) -> list[dict[str, str]]:
    """Lets a controller start on a control plane, so that it depends on no worker."""
    taints = {(taint.key, taint.effect) for node in stack.control_planes for taint in node.taints}
    own = [{"key": key, "operator": "Exists", "effect": effect} for key, effect in sorted(taints)]
    return [CONTROL_PLANE_TOLERATION, *own]
