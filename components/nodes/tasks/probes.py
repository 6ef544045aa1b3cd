"""Short-lived pods that try what a workload would."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from ...kube.client import ApiClient
from ..node_metadata import PROBE_LABEL
from . import Request, TaskFailed

_NAMESPACE = "/api/v1/namespaces/kube-system"
_CLAIMS = f"{_NAMESPACE}/persistentvolumeclaims"
_PATIENCE = 5 * 60


def remove_leftovers(api: ApiClient) -> None:
    """Delete the probe pods and claims that a killed run left behind."""
    for pod in api.get(f"{_NAMESPACE}/pods", labelSelector=PROBE_LABEL)["items"]:
        api.delete(f"{_NAMESPACE}/pods/{pod['metadata']['name']}")
    for claim in api.get(_CLAIMS, labelSelector=PROBE_LABEL)["items"]:
        remove_claim(api, claim)


def look_up(api: ApiClient, lookup: Request) -> None:
    script = 'until timeout 2 nslookup -type=a "$0"; do sleep 0.5; done'
    container = {"name": "lookup", "image": lookup["image"], "command": ["sh", "-c", script, lookup["name"]]}
    with _pod(api, container, nodeName=lookup["node"], tolerations=[{"operator": "Exists"}]) as pod:
        if not _succeeds(api, pod):
            raise TaskFailed(
                f"A pod on {lookup['node']} could not look up {lookup['name']}."
                f"{troubled_pods(api, lookup['node'])}\n"
                "See that CoreDNS runs, and that UDP port 8472 is open between the nodes."
            )


def try_volume(api: ApiClient, storage_class: str, image: str) -> None:
    """A claim is made, written to and deleted. chown fails on an export that squashes root."""
    script = "echo probe > /data/file && sync /data/file && chown 999:999 /data/file"
    container = {
        "name": "volume",
        "image": image,
        "command": ["sh", "-c", script],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    # Any node will do, but not one that is cordoned or down.
    taints = {taint["key"] for node in api.items("/api/v1/nodes") for taint in node["spec"].get("taints", [])}
    tolerations = [
        {"key": key, "operator": "Exists"} for key in taints if not key.startswith("node.kubernetes.io/")
    ]
    with ExitStack() as made:
        claim = made.enter_context(_claim(api, storage_class))
        volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]
        pod = made.enter_context(_pod(api, container, volumes=volumes, tolerations=tolerations))
        if not _succeeds(api, pod):
            raise TaskFailed(
                f"A pod could not use a volume of the class {storage_class}.{_complaints(api, claim, pod)}\n"
                "See that its CSI pods run, that the nodes reach the server's NFS port and, for ZFS, its SSH "
                "port, and that the export lets root write."
            )


def holds_within(seconds: float, condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.2)
    return True


def troubled_pods(api: ApiClient, node: str) -> str:
    return troubles(api.get("/api/v1/pods", fieldSelector=f"spec.nodeName={node}")["items"])


def troubles(pods: Iterable[Request]) -> str:
    """A line for each pod whose container waits."""
    lines = []
    for pod in pods:
        status = pod["status"]
        for container in status.get("initContainerStatuses", []) + status.get("containerStatuses", []):
            if waiting := container["state"].get("waiting"):
                place = f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"
                lines.append(
                    f"\n  {place}: {waiting.get('reason')} {waiting.get('message', '')[:300]}".rstrip()
                )
                break
    return "".join(lines[:10])


@contextmanager
def _pod(api: ApiClient, container: Request, **spec: Any) -> Iterator[str]:
    pod = {
        "metadata": {"generateName": f"gpucluster-{container['name']}-", "labels": {PROBE_LABEL: ""}},
        "spec": {
            "restartPolicy": "Never",
            "activeDeadlineSeconds": _PATIENCE + 60,
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": False,
            "containers": [container],
            **spec,
        },
    }
    holds_within(60, lambda: api.find(f"{_NAMESPACE}/serviceaccounts/default") is not None)
    name = api.post(f"{_NAMESPACE}/pods", pod)["metadata"]["name"]
    try:
        yield name
    finally:
        api.delete(f"{_NAMESPACE}/pods/{name}")


@contextmanager
def _claim(api: ApiClient, storage_class: str) -> Iterator[str]:
    spec = {
        "storageClassName": storage_class,
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "64Mi"}},
    }
    metadata = {"generateName": "gpucluster-volume-", "labels": {PROBE_LABEL: ""}}
    name = api.post(_CLAIMS, {"metadata": metadata, "spec": spec})["metadata"]["name"]
    try:
        yield name
    finally:
        remove_claim(api, api.get(f"{_CLAIMS}/{name}"))


def remove_claim(api: ApiClient, claim: Request) -> None:
    # A class that retains its volumes would keep one for each run.
    if volume := claim["spec"].get("volumeName"):
        api.patch(
            f"/api/v1/persistentvolumes/{volume}", {"spec": {"persistentVolumeReclaimPolicy": "Delete"}}
        )
    place = claim["metadata"]
    api.delete(f"/api/v1/namespaces/{place['namespace']}/persistentvolumeclaims/{place['name']}")


def _succeeds(api: ApiClient, pod: str) -> bool:
    def outcome() -> bool | None:
        return outcome_of(api.get(f"{_NAMESPACE}/pods/{pod}")["status"])

    return holds_within(_PATIENCE, lambda: outcome() is not None) and bool(outcome())


def outcome_of(status: Request) -> bool | None:
    """Whether a pod's only container succeeded. The pod's phase changes only after its network is removed."""
    for container in status.get("containerStatuses", []):
        if ended := container["state"].get("terminated"):
            return bool(ended["exitCode"] == 0)
    return {"Succeeded": True, "Failed": False}.get(status.get("phase", ""))


def _complaints(api: ApiClient, claim: str, pod: str) -> str:
    events = api.get(f"{_NAMESPACE}/events", fieldSelector="type=Warning")["items"]
    texts = [event["message"] for event in events if event["involvedObject"].get("name") in (claim, pod)]
    for container in api.get(f"{_NAMESPACE}/pods/{pod}")["status"].get("containerStatuses", []):
        texts.append(container["state"].get("terminated", {}).get("message", ""))
    return "".join(f"\n  {text.strip()[:400]}" for text in dict.fromkeys(texts[-5:]) if text)
