"""Checks that the add-ons' pods are ready, including the pods that their operators start."""

import time
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import Any

from ...agent.kubernetes.pods import is_ending
from ...kube.client import ApiClient, is_ready
from . import Request, TaskFailed, virt_handlers
from .probes import troubles

OF_KUBEADM = {"kube-system/coredns": "Deployment", "kube-system/kube-proxy": "DaemonSet"}
_OPERATOR, _VALIDATOR = "gpu-operator", "nvidia-operator-validator"
PATIENCE = 20 * 60
_SCHEDULER_PATIENCE, _OPERATOR_DELAY = 20, 20
_NO_NODE = "No node takes it"


def await_ready(api: ApiClient, places: Collection[str], active: Collection[str]) -> list[str]:
    """`places` are namespaces, single workloads as `namespace/name`, or `release NAME`.

    Returns a warning for each workload that has no node to run on, because waiting would not help it.
    """
    started = moved = time.monotonic()
    stages, told = set[int](), ""
    while found := dict(_faults(api, places, active)):
        now, lines = time.monotonic(), [f"{place}: {fault}" for place, fault in found.items()]
        waited = now - started
        if waited > _SCHEDULER_PATIENCE and all(_NO_NODE in fault for fault in found.values()):
            return [" ".join(line.split()) for line in lines]
        # A rollout takes one node at a time, so on many nodes a healthy one outlasts any fixed limit.
        if (updated := _updated_pods(api, places)) not in stages:
            stages, moved = {*stages, updated}, now
        if now - moved > PATIENCE:
            raise TaskFailed(
                "\n".join([*lines, "See `kubectl describe` of these, mend them, and run again."])
            )
        if "kubevirt/virt-handler" in found:
            virt_handlers.drop_from_silent_nodes(api)
        if told != (told := "; ".join(line.partition(". ")[0].rstrip(".") for line in lines[:5])):
            print(f"waiting for {told}", flush=True)
        time.sleep(0.5 if waited < 30 else 2)
    return []


def workloads(api: ApiClient) -> dict[tuple[str, str], Any]:
    """By kind and `namespace/name`."""
    return {
        (kind, f"{item['metadata']['namespace']}/{item['metadata']['name']}"): item
        for kind in ("Deployment", "DaemonSet")
        for item in api.get(f"/apis/apps/v1/{kind.lower()}s")["items"]
    }


def awaited(api: ApiClient, places: Collection[str]) -> dict[tuple[str, str], Any]:
    """The workloads in `places` and those of kubeadm, except any that someone has scaled to zero."""
    found = {}
    for (kind, place), item in sorted(workloads(api).items()):
        release = item["metadata"].get("annotations", {}).get("meta.helm.sh/release-name")
        names = {place, place.partition("/")[0], f"release {release}"}
        if not names.isdisjoint({*places, *OF_KUBEADM}) and item["spec"].get("replicas") != 0:
            found[kind, place] = item
    return found


def unready(api: ApiClient, kind: str, item: Request, active: Collection[str]) -> str | None:
    """A DaemonSet's pods count only on the `active` nodes, as the others may be off."""
    status = item["status"]
    if status.get("observedGeneration", 0) < item["metadata"].get("generation", 0):
        return "its latest change has not been taken up."
    if kind == "Deployment":
        wanted, outdated = (
            max(item["spec"]["replicas"], 1),
            status.get("replicas", 0) - status.get("updatedReplicas", 0),
        )
        ready = max(status.get("readyReplicas", 0) - outdated, 0)
    else:
        ready, wanted = status.get("numberReady", 0), status.get("desiredNumberScheduled", 0)
        if _goes_on_rolling(item, ready, wanted):
            return f"{status.get('updatedNumberScheduled', 0)} of {wanted} pods are up to date."
    if ready >= wanted:
        return None
    selector = ",".join(
        f"{key}={value}" for key, value in item["spec"]["selector"].get("matchLabels", {}).items()
    )
    pods = api.get(f"/api/v1/namespaces/{item['metadata']['namespace']}/pods", labelSelector=selector)[
        "items"
    ]
    if kind == "DaemonSet":
        here = [pod for pod in pods if _node_of(pod) in active]
        if len(pods) >= wanted and all(is_ready(pod) and not is_ending(pod) for pod in here):
            return None
        pods = here
    elif _only_lacks_absent_nodes(pods, active):
        return f"{ready} of {wanted} pods are ready. {_NO_NODE}: the rest are on a parked or failed node."
    conditions = (entry for pod in pods for entry in pod["status"].get("conditions", ()))
    refusal = next((entry for entry in conditions if entry.get("reason") == "Unschedulable"), None)
    why = f"{_NO_NODE}: {refusal.get('message', '')[:300]}" if refusal else troubles(pods)
    return f"{ready} of {wanted} pods are ready. {why}".strip()


def _updated_pods(api: ApiClient, places: Collection[str]) -> int:
    return sum(item["status"].get("updatedNumberScheduled", 0) for item in awaited(api, places).values())


def _only_lacks_absent_nodes(pods: Sequence[Request], active: Collection[str]) -> bool:
    """Kubernetes replaces the pods of a dead node only after five minutes."""
    nodes = [pod["spec"].get("nodeName") for pod in pods if not is_ready(pod)]
    return bool(nodes) and all(node not in (None, *active) for node in nodes)


def _goes_on_rolling(daemons: Request, ready: int, wanted: int) -> bool:
    """Whether a rolling update is under way. Between two nodes, all pods are ready for a moment."""
    strategy = daemons["spec"].get("updateStrategy", {})
    if strategy.get("type") != "RollingUpdate":
        return False
    limit = str(strategy["rollingUpdate"]["maxUnavailable"])
    at_once = wanted * int(limit[:-1]) / 100 if limit.endswith("%") else int(limit)
    return bool(daemons["status"].get("updatedNumberScheduled", 0) < ready and wanted - ready < at_once)


def _faults(api: ApiClient, places: Collection[str], active: Collection[str]) -> Iterator[tuple[str, str]]:
    # Check the GPU Operator before listing the workloads: once its validator runs, the operator has created
    # all its DaemonSets.
    if _OPERATOR in places and (nodes := _not_validated(api, active)):
        yield _OPERATOR, f"it has not validated {', '.join(nodes[:5])}."
    elif _OPERATOR in places and _has_just_changed(api):
        yield _OPERATOR, "it has just changed, and may yet replace its operands."
    for (kind, place), item in awaited(api, places).items():
        if fault := unready(api, kind, item, active):
            yield place, fault


def _has_just_changed(api: ApiClient) -> bool:
    """Until a new operator leads and has read its ClusterPolicy, the old operands look ready."""
    policy = api.find("/apis/nvidia.com/v1/clusterpolicies/cluster-policy") or {"metadata": {}}
    times = [
        entry["time"] for entry in policy["metadata"].get("managedFields", ()) if "subresource" not in entry
    ]
    for pod in api.get(f"/api/v1/namespaces/{_OPERATOR}/pods", labelSelector=f"app={_OPERATOR}")["items"]:
        times += [entry["lastTransitionTime"] for entry in pod["status"].get("conditions", ())]
    ages = (time.time() - datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp() for text in times)
    return any(abs(age) < _OPERATOR_DELAY for age in ages)  # This machine's clock may be behind.


def _not_validated(api: ApiClient, active: Collection[str]) -> list[str]:
    pods = api.get(f"/api/v1/namespaces/{_OPERATOR}/pods", labelSelector=f"app={_VALIDATOR}")["items"]
    validated = {_node_of(pod) for pod in pods if is_ready(pod)}
    switches = (f"nvidia.com/gpu.deploy.{name}!=false" for name in ("operands", "operator-validator"))
    selector = ",".join(("nvidia.com/gpu.workload.config=container", *switches))
    names = (node["metadata"]["name"] for node in api.items("/api/v1/nodes", labelSelector=selector))
    return [name for name in names if name in active and name not in validated]


def _node_of(pod: Request) -> str:
    """A DaemonSet's pod names its node by an affinity until it is scheduled."""
    if name := pod["spec"].get("nodeName"):
        return str(name)
    required = pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    return str(required["nodeSelectorTerms"][0]["matchFields"][0]["values"][0])
