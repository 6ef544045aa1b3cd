"""Moves the work off a node that leaves or is parked, within its disruption budgets."""

import time

from ...agent import pods
from ...agent.api import readiness
from ...kube.client import ApiClient, ApiError
from . import Request, TaskFailed


def drain(api: ApiClient, node: Request, timeout: float, *, for_good: bool, evict_jobs: bool = True) -> None:
    name = node["metadata"]["name"]
    # The pods of a node that has gone silent never confirm their end.
    silent = readiness(node) == "Unknown"
    present = _workloads(api, name)
    machines = list(filter(pods.is_machine, present))
    # Only the kubelet may be down, and a reset would then kill them.
    if machines and (for_good or not silent):
        cure = "If the host is dead, delete those pods with `--force`" if silent else "Stop or migrate them"
        raise TaskFailed(
            f"{name} runs virtual machines, which a drain would kill: {pods.names(machines)}. "
            f"{cure}, and run again. Nothing was changed on this node."
        )
    api.patch(f"/api/v1/nodes/{name}", {"spec": {"unschedulable": True}})
    # Not those that come later: a pod that tolerates the cordon would return each time.
    leaving = {pod["metadata"]["uid"] for pod in _workloads(api, name)}
    deadline = time.monotonic() + timeout
    while not silent and (
        left := [pod for pod in _workloads(api, name) if pod["metadata"]["uid"] in leaving]
    ):
        for pod in left:
            if evict_jobs or not pods.is_job(pod):
                _evict(api, pod)
        if time.monotonic() >= deadline:
            raise TaskFailed(
                f"{name} still runs {pods.names(left)} after `maintenance.drainTimeout`. It stays cordoned "
                "and was not reset. End its jobs, check the disruption budgets, and run again; or put the "
                "node back and uncordon it."
            )
        time.sleep(1)
        # A host that has just died counts as Ready for most of a minute.
        silent = readiness(api.get(f"/api/v1/nodes/{name}")) == "Unknown"


def _workloads(api: ApiClient, node: str) -> list[pods.Pod]:
    return list(
        filter(pods.is_workload, api.get("/api/v1/pods", fieldSelector=f"spec.nodeName={node}")["items"])
    )


def _evict(api: ApiClient, pod: pods.Pod) -> None:
    if pods.is_ending(pod):
        return
    try:
        api.post(*pods.eviction(pod))
    except ApiError as error:
        if error.status not in (404, 429):  # Gone already; or its budget says not yet.
            raise
