"""A temporary namespace for the test workloads. It is deleted afterwards, with everything in it."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timezone
from typing import Any

from ..agent.kubernetes.pods import has_ended
from ..kube.client import ApiClient
from ..nodes.tasks.probes import holds_within, remove_claim, troubles

_LABEL = "gpucluster.io/verification"
_NAMESPACES, _PRIORITIES = "/api/v1/namespaces", "/apis/scheduling.k8s.io/v1/priorityclasses"
_ABANDONED_SECONDS = 12 * 3600


class Sandbox:
    def __init__(self, api: ApiClient, namespace: str, patience: float) -> None:
        self.api, self.namespace, self.patience = api, namespace, patience
        self.path = f"{_NAMESPACES}/{namespace}"

    def placement(self, nodes: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """Pod spec fields that let the scheduler choose among these nodes, without preempting pods."""
        keys = {taint["key"] for node in nodes for taint in node["spec"].get("taints", [])}
        terms = [
            {
                "matchFields": [
                    {"key": "metadata.name", "operator": "In", "values": [node["metadata"]["name"]]}
                ]
            }
            for node in nodes
        ]
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
        return {
            "priorityClassName": self.namespace,
            "terminationGracePeriodSeconds": 0,
            "affinity": {"nodeAffinity": required},
            "tolerations": [{"key": key, "operator": "Exists"} for key in sorted(keys)],
        }

    def start(self, name: str, container: Mapping[str, Any], labels: Mapping[str, str], **spec: Any) -> str:
        """Starts a pod and returns its name. The pod has a deadline, in case this program is killed."""
        ours = {
            "restartPolicy": "Never",
            "activeDeadlineSeconds": int(self.patience) * 2 + 60,
            "automountServiceAccountToken": False,
            "containers": [{"name": "main", **container}],
        }
        pod = {"metadata": {"generateName": f"{name[:50]}-", "labels": dict(labels)}, "spec": ours | spec}
        return str(self.api.post(f"{self.path}/pods", pod)["metadata"]["name"])

    def pod(self, name: str) -> Any:
        return self.api.get(f"{self.path}/pods/{name}")

    def finish(self, name: str) -> tuple[bool, str]:
        """Whether the pod succeeded in time, and its output or else the reason why it did not end."""
        self.until(lambda: has_ended(self.pod(name)))
        pod = self.pod(name)
        return pod["status"].get("phase") == "Succeeded", self.account_of(pod)

    def account_of(self, pod: Mapping[str, Any]) -> str:
        status, name = pod["status"], pod["metadata"]["name"]
        states = [container["state"] for container in status.get("containerStatuses", [])]
        if any("terminated" in state for state in states):
            log = self.api.text(f"{self.path}/pods/{name}/log?tailLines=30")
            return (log.strip() or states[0]["terminated"].get("message", ""))[-1500:]
        held = troubles([pod]) if status.get("phase") == "Pending" else ""
        said = f"{held} {status.get('message', '')} {self.warnings(name)}"
        return f"it did not end within {self.patience:.0f} s. {said}"

    def warnings(self, name: str) -> str:
        events = self.api.get(f"{self.path}/events", fieldSelector=f"type=Warning,involvedObject.name={name}")
        return " ".join(dict.fromkeys(event["message"][:400] for event in events["items"][-3:]))

    def until(self, condition: Callable[[], bool]) -> bool:
        return holds_within(self.patience, condition)


@contextmanager
def sandbox(api: ApiClient, patience: float, complain: Callable[[str], None]) -> Iterator[Sandbox]:
    for earlier in api.get(_NAMESPACES, labelSelector=_LABEL)["items"]:
        made = datetime.strptime(earlier["metadata"]["creationTimestamp"], "%Y-%m-%dT%H:%M:%SZ")
        if time.time() - made.replace(tzinfo=timezone.utc).timestamp() > _ABANDONED_SECONDS:
            _remove(api, earlier["metadata"]["name"])
    labels = {_LABEL: "", "pod-security.kubernetes.io/enforce": "privileged"}
    made_now = api.post(_NAMESPACES, {"metadata": {"generateName": "gpucluster-verify-", "labels": labels}})
    name = made_now["metadata"]["name"]
    try:
        api.post(_PRIORITIES, {"metadata": {"name": name}, "value": 0, "preemptionPolicy": "Never"})
        holds_within(60, lambda: api.find(f"{_NAMESPACES}/{name}/serviceaccounts/default") is not None)
        yield Sandbox(api, name, patience)
    finally:
        _remove(api, name)
        if not holds_within(patience, lambda: api.find(f"{_NAMESPACES}/{name}") is None):
            complain(f"warning: the namespace {name} is still ending. A node that is down can block that.")


def _remove(api: ApiClient, name: str) -> None:
    for claim in api.get(f"{_NAMESPACES}/{name}/persistentvolumeclaims")["items"]:
        remove_claim(api, claim)
    api.delete(f"{_NAMESPACES}/{name}")
    api.delete(f"{_PRIORITIES}/{name}")
