"""Keeps a node that is off from blocking KubeVirt.

A pod on a silent node stays Terminating. That stops the rollout of virt-handler on all other nodes, and
KubeVirt is not available until the rollout ends.
"""

from collections.abc import Sequence

from ...agent.kubernetes.api import readiness
from ...kube.client import ApiClient
from . import Request

SELECTOR = "kubevirt.io=virt-handler"
_PODS = "/api/v1/namespaces/kubevirt/pods"


def on_silent_nodes(api: ApiClient, nodes: Sequence[Request]) -> list[Request]:
    silent = {node["metadata"]["name"] for node in nodes if readiness(node) == "Unknown"}
    pods = api.get(_PODS, labelSelector=SELECTOR)["items"] if silent else []
    return [pod for pod in pods if pod["spec"].get("nodeName") in silent]


def drop_from_silent_nodes(api: ApiClient) -> None:
    """VMs do not stop with their virt-handler, and a node gets a new one when it reports again."""
    for pod in on_silent_nodes(api, list(api.items("/api/v1/nodes"))):
        api.delete(f"{_PODS}/{pod['metadata']['name']}?gracePeriodSeconds=0")
