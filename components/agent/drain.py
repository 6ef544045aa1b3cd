"""Empties a cordoned node before a change: services move within their budgets, and jobs and VMs finish."""

import time
from collections.abc import Callable

from . import pods
from .errors import Refusal
from .host import Host
from .own_node import OwnNode
from .report import say
from .step import Spec

_MOST_NAMED = 20
_CONTROL_PLANE = "node-role.kubernetes.io/control-plane"


def drain(
    host: Host, node: OwnNode, settings: Spec, only_control_plane: bool, check: Callable[[], None]
) -> None:
    """`check` raises `Abandoned` once the drain is no longer wanted."""
    deadline, told = time.monotonic() + settings["drainSeconds"], ""
    # Not those that come later: a pod that tolerates the cordon would return each time.
    leaving = {
        pod["metadata"]["uid"]
        for pod in node.pods()
        # What must run on a control plane has nowhere else to go, and its budget would never allow it.
        if not (only_control_plane and _CONTROL_PLANE in pod["spec"].get("nodeSelector", {}))
    }
    while holders := {
        pods.name_of(pod): why
        for pod in node.pods()
        if pod["metadata"]["uid"] in leaving
        and pods.is_workload(pod)
        and (why := _move(node, pod, settings["evictJobs"]))
    }:
        listing = ", ".join(f"{name} ({why})" for name, why in sorted(holders.items())[:_MOST_NAMED])
        if time.monotonic() >= deadline:
            raise Refusal(
                f"after `maintenance.drainTimeout`, the node is still held by {listing}. It stays cordoned, "
                "and was not changed. End them and run again, allow more time, or set the pool's `hold`."
            )
        if listing != told:
            say(host, f"draining: {(told := listing)}")
        time.sleep(1)
        check()


def _move(node: OwnNode, pod: pods.Pod, evict_jobs: bool) -> str | None:
    """Evict a pod if that is allowed. Says why it is still here."""
    if pods.is_ending(pod):
        return "ending"
    if pods.is_machine(pod):
        return "a virtual machine"
    if pods.is_job(pod) and not evict_jobs:
        return "a job, or a pod that nothing would start again"
    answer = node.api.ask("POST", *pods.eviction(pod))
    reasons = {200: "ending", 201: "ending", 404: None, 429: "its disruption budget"}
    return reasons.get(answer.status, f"its eviction failed with {answer}")
