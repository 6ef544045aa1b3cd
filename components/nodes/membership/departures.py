"""The nodes and storage classes that were taken out of the stack file, and what forbids removing them.

A preview and the `roster` command use the same checks.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...agent.kubernetes import pods
from ...agent.kubernetes.api import readiness
from ...kube.client import ApiClient
from ..node_metadata import PROBE_LABEL, ROLE_LABEL, SSH_ANNOTATION

Object = Mapping[str, Any]
_MOST_NAMED = 10
_NODE_KEYS = ("kubernetes.io/hostname", "metadata.name")
_RELEASE = "meta.helm.sh/release-name"


@dataclass(frozen=True)
class Departure:
    node: Object
    jobs: Sequence[str] = ()
    machines: Sequence[str] = ()
    volumes: Sequence[str] = ()

    @property
    def name(self) -> str:
        return str(self.node["metadata"]["name"])

    @property
    def role(self) -> str:
        return str(self.node["metadata"]["labels"][ROLE_LABEL])

    @property
    def holdings(self) -> str:
        """The jobs, VMs and volumes that would be lost with the node.

        Empty if all its pods can move elsewhere.
        """
        kinds = {"jobs": self.jobs, "virtual machines": self.machines, "volumes": self.volumes}
        return "; ".join(f"{kind} {_listing(names)}" for kind, names in kinds.items() if names)


def departures(api: ApiClient, present: Sequence[Object], roster: Object) -> list[Departure]:
    """The Nodes that are not in the stack file. `roster` is the request of the `roster` command."""
    leaving = [node for node in present if node["metadata"]["name"] not in roster["nodes"]]
    volumes = list(api.items("/api/v1/persistentvolumes")) if leaving else []
    found = []
    for node in leaving:
        running = [
            pod
            for pod in workloads_on(api, node["metadata"]["name"])
            if not (pods.is_ending(pod) or _is_our_probe(pod))
        ]
        found.append(
            Departure(
                node,
                jobs=[pods.name_of(pod) for pod in running if pods.is_job(pod) and not pods.is_machine(pod)],
                machines=[pods.name_of(pod) for pod in running if pods.is_machine(pod)],
                volumes=[_claim_of(volume) for volume in volumes if _lies_on(volume, node)],
            )
        )
    return found


def workloads_on(api: ApiClient, node: str) -> list[pods.Pod]:
    listed = api.get("/api/v1/pods", fieldSelector=f"spec.nodeName={node}")["items"]
    return list(filter(pods.is_workload, listed))


def node_objections(leaving: Sequence[Departure], roster: Object) -> list[str]:
    return [objection for departure in leaving if (objection := _objection(departure, roster))]


def class_objections(api: ApiClient, roster: Object) -> Iterator[str]:
    """Without its driver, no volume of a class can be mounted, unmounted or deleted."""
    for storage_class in api.get("/apis/storage.k8s.io/v1/storageclasses")["items"]:
        name, release = storage_class["metadata"]["name"], _our_release(storage_class, roster)
        if not release or release in roster["storageReleases"] or name in roster["retire"]:
            continue
        volumes = list(api.items("/api/v1/persistentvolumes"))
        if claims := [_claim_of(volume) for volume in volumes if _is_of(volume, storage_class)]:
            yield (
                f"The storage class {name} has left the file, and still has volumes: {_listing(claims)}. "
                "Put it back until they are deleted, or list it under `retire`."
            )


def _objection(departure: Departure, roster: Object) -> str | None:
    name, node = departure.name, departure.node
    addresses = {
        entry["address"] for entry in node["status"].get("addresses", []) if entry["type"] == "InternalIP"
    }
    ssh = node["metadata"].get("annotations", {}).get(SSH_ANNOTATION)
    # A new machine may reuse a dead node's address. If the host was only renamed, the agent refuses it.
    replaced = name in roster["retire"] and readiness(node) == "Unknown"
    for other, entry in roster["nodes"].items():
        if not replaced and (entry["address"] in addresses or entry["ssh"] == ssh):
            return (
                f'{name} has left the file, but its host is back as "{other}", and a node cannot be renamed. '
                "Put the old name back; or take the node out, run `pulumi up`, and add it under the new name."
            )
    if name in roster["retire"]:
        return None
    if departure.role != "worker":
        return (
            f"{name} has left the file, and its role is {departure.role}. "
            "Put it back, or list it under `retire`."
        )
    if departure.holdings:
        return (
            f"{name} has left the file, and still has {departure.holdings}. Put it back; or list it under "
            "`retire`, which waits for its jobs and virtual machines, and gives up its volumes."
        )
    return None


def _is_our_probe(pod: pods.Pod) -> bool:
    return pod["metadata"]["namespace"] == "kube-system" and PROBE_LABEL in pod["metadata"].get("labels", {})


def _lies_on(volume: Object, node: Object) -> bool:
    """A volume that only this node can reach, such as a folder on its disk."""
    metadata = node["metadata"]
    names = {metadata["name"], metadata["labels"].get("kubernetes.io/hostname")}
    terms = volume["spec"].get("nodeAffinity", {}).get("required", {}).get("nodeSelectorTerms", [])
    return any(
        # CSI drivers of local disks name the node under a key of their own.
        rule["operator"] == "In"
        and (rule["key"] in _NODE_KEYS or len(rule["values"]) == 1)
        and not names.isdisjoint(rule["values"])
        for term in terms
        for rule in (*term.get("matchExpressions", ()), *term.get("matchFields", ()))
    )


def _our_release(storage_class: Object, roster: Object) -> str | None:
    metadata = storage_class["metadata"]
    release: str | None = metadata.get("annotations", {}).get(_RELEASE)
    is_democratic = storage_class["provisioner"].startswith("org.democratic-csi.")
    is_ours = release in roster["knownReleases"] or (is_democratic and str(release).startswith("csi-"))
    return release if is_ours else None


def _is_of(volume: Object, storage_class: Object) -> bool:
    spec = volume["spec"]
    return bool(
        spec.get("storageClassName") == storage_class["metadata"]["name"]
        or spec.get("csi", {}).get("driver") == storage_class["provisioner"]
    )


def _claim_of(volume: Object) -> str:
    claim = volume["spec"].get("claimRef")
    return f"{claim['namespace']}/{claim['name']}" if claim else str(volume["metadata"]["name"])


def _listing(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(sorted(names)[:_MOST_NAMED]) + more
