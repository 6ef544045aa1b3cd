"""Empties a cordoned node: services move within their disruption budgets, and jobs and VMs may finish."""

import time
from collections.abc import Callable

from ..contract.member import MaintenanceLimits
from ..core.errors import Refusal
from ..core.host import Host
from ..core.report import say
from . import pods
from .own_node import OwnNode

_MOST_NAMED = 20
_BRIEF_WORK = 60
_CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
_AFTER_EVICTION = {200: "ending", 201: "ending", 404: None, 429: "its disruption budget"}


def drain_pods(
    workloads: Callable[[], list[pods.Pod]],
    evict: Callable[[pods.Pod], tuple[int, str]],
    seconds: float,
    evict_jobs: bool,
    tell: Callable[[str], None],
    check: Callable[[], None] = lambda: None,
) -> str:
    """Drain for up to `seconds`. Returns the pods that remain, each with the reason, or "" if none remain.

    `evict` returns the API's status code and its answer in words. `tell` is called whenever the list of
    remaining pods changes. `check` runs after each pause, and may raise to end the drain.
    """
    # Ignore pods that arrive later: a pod that tolerates the cordon would return after each eviction.
    leaving = {pod["metadata"]["uid"] for pod in workloads()}
    deadline, told = time.monotonic() + seconds, ""
    while remaining := {
        pods.name_of(pod): reason
        for pod in workloads()
        if pod["metadata"]["uid"] in leaving and (reason := _move(pod, evict, evict_jobs))
    }:
        listing = ", ".join(f"{name} ({reason})" for name, reason in sorted(remaining.items())[:_MOST_NAMED])
        if time.monotonic() >= deadline:
            return listing
        if listing != told:
            tell(told := listing)
        time.sleep(1)
        check()
    return ""


def _move(pod: pods.Pod, evict: Callable[[pods.Pod], tuple[int, str]], evict_jobs: bool) -> str | None:
    """Evicts a pod if that is allowed. Returns why the pod is still there."""
    if pods.is_ending(pod):
        return "ending"
    if pods.is_machine(pod):
        return "a virtual machine"
    if pods.is_job(pod) and not evict_jobs:
        return "a job, or a pod that nothing would start again"
    status, answer = evict(pod)
    return _AFTER_EVICTION.get(status, f"its eviction failed with {answer}")


def has_work(node: OwnNode, limits: MaintenanceLimits) -> bool:
    return bool(pods.awaited(node.pods(), limits["evictJobs"]))


def lasting_work(host: Host, node: OwnNode, limits: MaintenanceLimits) -> list[pods.Pod]:
    """The jobs and VMs that keep the node busy.

    A pod that has only just started gets a minute to end, as the add-ons run such pods during a run.
    """
    found: list[pods.Pod] = []

    def is_decided() -> bool:
        found[:] = pods.awaited(node.pods(), limits["evictJobs"])
        return not found or any(time.time() - pods.started_at(pod) > _BRIEF_WORK for pod in found)

    host.wait_for(is_decided, min(_BRIEF_WORK, limits["drainSeconds"]), pause=1)
    return found


def drain_own_node(
    host: Host, node: OwnNode, limits: MaintenanceLimits, only_control_plane: bool, check: Callable[[], None]
) -> None:
    """`check` raises `Abandoned` once the drain is no longer wanted."""

    def has_nowhere_to_go(pod: pods.Pod) -> bool:
        return only_control_plane and _CONTROL_PLANE in pod["spec"].get("nodeSelector", {})

    def evict(pod: pods.Pod) -> tuple[int, str]:
        answer = node.api.ask("POST", *pods.eviction(pod))
        return answer.status, str(answer)

    if left := drain_pods(
        lambda: [pod for pod in node.pods() if pods.is_workload(pod) and not has_nowhere_to_go(pod)],
        evict,
        limits["drainSeconds"],
        limits["evictJobs"],
        lambda listing: say(host, f"draining: {listing}"),
        check,
    ):
        raise Refusal(
            f"after `maintenance.drainTimeout`, the node still runs {left}. It stays cordoned, and was not "
            "changed. End those pods and run again, allow more time, or set the pool's `hold`."
        )
