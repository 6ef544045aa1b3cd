"""Spreads CoreDNS's pods. They start while the cluster has one node, and would otherwise all stay on it."""

from collections.abc import Sequence

from ...agent.kubernetes import pods
from ...kube.client import ApiClient, ApiError, is_ready
from ..node_metadata import CONTROL_PLANE_TAINT
from . import Request
from .probes import holds_within

_PODS = "/api/v1/namespaces/kube-system/pods"
_START_PATIENCE = 60


def crowded(api: ApiClient) -> list[Request]:
    """CoreDNS's pods, if several are all on the same node. One that is not ready comes first."""
    running = sorted(_running(api), key=is_ready)
    nodes = {pod["spec"].get("nodeName") for pod in running}
    return running if len(running) > 1 and len(nodes) == 1 and all(nodes) else []


def spread(api: ApiClient, nodes: Sequence[Request]) -> None:
    """Evict one pod while the others keep answering. The scheduler then prefers a node without CoreDNS."""
    if not (running := crowded(api)):
        return
    others = (node for node in nodes if node["metadata"]["name"] != running[0]["spec"]["nodeName"])
    if any(map(_would_take_it, others)):
        print("moving one pod of CoreDNS to another node", flush=True)
        try:
            api.post(*pods.eviction(running[0]))
        except ApiError as error:
            if error.status not in (404, 429):  # The pod is gone, or a disruption budget refuses.
                raise
        # For a moment the Deployment's status still counts the evicted pod, so it would pass for ready.
        holds_within(_START_PATIENCE, lambda: sum(map(is_ready, _running(api))) >= len(running))


def _running(api: ApiClient) -> list[Request]:
    found = api.get(_PODS, labelSelector="k8s-app=kube-dns")["items"]
    return [pod for pod in found if not pods.is_ending(pod)]


def _would_take_it(node: Request) -> bool:
    taints = {
        taint["key"] for taint in node["spec"].get("taints", []) if taint["effect"] != "PreferNoSchedule"
    }
    return is_ready(node) and not node["spec"].get("unschedulable") and taints <= {CONTROL_PLANE_TAINT}
