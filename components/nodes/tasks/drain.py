"""Moves the work off a node, within its disruption budgets."""

import time
from typing import Any

from ...kube.client import ApiClient, ApiError, readiness
from . import Request, TaskFailed


def drain(api: ApiClient, node: Request, timeout: float, *, for_good: bool) -> None:
    name = node["metadata"]["name"]
    # The pods of a node that has gone silent never confirm their end.
    silent = readiness(node) == "Unknown"
    machines = [
        pod
        for pod in _movable(api, name)
        if pod["metadata"].get("labels", {}).get("kubevirt.io") == "virt-launcher"
    ]
    # Only the kubelet may be down, and a reset would then kill them.
    if machines and (for_good or not silent):
        cure = "If the host is dead, delete those pods with `--force`" if silent else "Stop or migrate them"
        raise TaskFailed(
            f"{name} runs virtual machines, which a drain would kill: {_names(machines)}. "
            f"{cure}, and run again. Nothing was changed on this node."
        )
    api.patch(f"/api/v1/nodes/{name}", {"spec": {"unschedulable": True}})
    deadline = time.monotonic() + timeout
    while not silent and (pods := _movable(api, name)):
        for pod in pods:
            _evict(api, pod["metadata"])
        if time.monotonic() >= deadline:
            raise TaskFailed(
                f"{name} still runs {_names(pods)} after `maintenance.drainTimeout`. It stays cordoned "
                "and was not reset. Check their disruption budgets and run again; or put the node back and "
                "uncordon it."
            )
        time.sleep(1)


def _movable(api: ApiClient, node: str) -> list[Any]:
    return [
        pod
        for pod in api.get("/api/v1/pods", fieldSelector=f"spec.nodeName={node}")["items"]
        if pod["status"].get("phase") not in ("Succeeded", "Failed")
        and not {"DaemonSet", "Node"}
        & {owner["kind"] for owner in pod["metadata"].get("ownerReferences", [])}
    ]


def _evict(api: ApiClient, pod: Request) -> None:
    if "deletionTimestamp" in pod:
        return
    place = {"name": pod["name"], "namespace": pod["namespace"]}
    try:
        api.post(
            f"/api/v1/namespaces/{pod['namespace']}/pods/{pod['name']}/eviction",
            {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": place},
        )
    except ApiError as error:
        if error.status not in (404, 429):  # Gone already; or its budget says not yet.
            raise


def _names(pods: list[Any]) -> str:
    return ", ".join(f"{pod['metadata']['namespace']}/{pod['metadata']['name']}" for pod in pods)
