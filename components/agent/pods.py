"""What a drain makes of a pod."""

from collections.abc import Iterable, Mapping
from typing import Any

Pod = Mapping[str, Any]


def owner_kinds(pod: Pod) -> set[str]:
    return {owner["kind"] for owner in pod["metadata"].get("ownerReferences", [])}


def is_workload(pod: Pod) -> bool:
    """False for what has ended, and for what belongs to the node itself."""
    ended = pod["status"].get("phase") in ("Succeeded", "Failed")
    return not ended and not {"DaemonSet", "Node"} & owner_kinds(pod)


def is_machine(pod: Pod) -> bool:
    return bool(pod["metadata"].get("labels", {}).get("kubevirt.io") == "virt-launcher")


def is_job(pod: Pod) -> bool:
    """An eviction would lose its work: it runs to an end, or nothing would start it again."""
    return pod["spec"].get("restartPolicy", "Always") != "Always" or not owner_kinds(pod)


def is_ending(pod: Pod) -> bool:
    return "deletionTimestamp" in pod["metadata"]


def eviction(pod: Pod) -> tuple[str, dict[str, Any]]:
    """The path and body of the request."""
    place = {key: pod["metadata"][key] for key in ("name", "namespace")}
    path = f"/api/v1/namespaces/{place['namespace']}/pods/{place['name']}/eviction"
    return path, {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": place}


def name_of(pod: Pod) -> str:
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"


def names(pods: Iterable[Pod]) -> str:
    return ", ".join(map(name_of, pods))
