"""Moves the work off a cordoned node: services within their budgets, while jobs and VMs finish."""

import time

from ...agent import pods
from ...agent.api import readiness
from ...kube.client import ApiClient, ApiError
from ..departures import workloads_on
from . import TaskFailed


def drain(api: ApiClient, name: str, timeout: float, evict_jobs: bool) -> None:
    # Not those that come later: a pod that tolerates the cordon would return each time.
    leaving = {pod["metadata"]["uid"] for pod in workloads_on(api, name)}
    deadline, told = time.monotonic() + timeout, ""
    while not is_silent(api, name) and (
        left := [pod for pod in workloads_on(api, name) if pod["metadata"]["uid"] in leaving]
    ):
        for pod in left:
            if not pods.is_machine(pod) and (evict_jobs or not pods.is_job(pod)):
                _evict(api, pod)
        if time.monotonic() >= deadline:
            raise TaskFailed(
                f"{name} still runs {pods.names(left)} after `maintenance.drainTimeout`. It stays cordoned "
                "and was not reset. Wait for its jobs and virtual machines or end them, check the disruption "
                "budgets, and run again. Undoing the edit returns the node to service."
            )
        if told != (told := pods.names(left[:10])):
            print(f"{name}: waiting for {told}", flush=True)
        time.sleep(1)


def is_silent(api: ApiClient, name: str) -> bool:
    """Its pods never confirm their end. A host that has just died counts as Ready for most of a minute."""
    return readiness(api.get(f"/api/v1/nodes/{name}")) == "Unknown"


def _evict(api: ApiClient, pod: pods.Pod) -> None:
    if pods.is_ending(pod):
        return
    try:
        api.post(*pods.eviction(pod))
    except ApiError as error:
        if error.status not in (404, 429):  # Gone already; or its budget says not yet.
            raise
