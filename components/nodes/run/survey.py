"""Reads the state of the running cluster once, before a run changes it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import yaml

from ...agent.contract import skew
from ...agent.contract.deferral import FAILED_TURN
from ...agent.kubernetes.api import readiness
from ...agent.kubernetes.slots import SLOTS_PATH, parse_slots
from ...agent.shared.version_numbers import minor_of, numbers, patch_of
from ...config.add_ons.virtual_machines import KUBEVIRT
from ...config.model.stack import Stack
from ...config.modes import has_vms
from ...kube.client import ApiClient, ApiError
from ..membership.departures import Departure, class_objections, departures, node_objections, workloads_on
from ..membership.removed import Removal
from ..membership.removed import read as read_removed
from ..membership.work import in_one_line
from ..node_metadata import ROLE_LABEL
from ..requests.roster import roster_request
from ..tasks import virt_handlers
from .dataset_claims import claim_objections
from .withdrawal import Access, Grants, read_access

_KUBEADM = "/api/v1/namespaces/kube-system/configmaps/kubeadm-config"
_KUBEVIRT = "/apis/kubevirt.io/v1/namespaces/kubevirt/kubevirts/kubevirt"


@dataclass(frozen=True)
class Survey:
    """Empty where no API answers, as before the first run. The hosts check their own versions too."""

    api_version: str | None = None
    kubelets: dict[str, str] = field(default_factory=dict)
    """The version on each Node."""
    kubevirt: str | None = None
    out_of_service: tuple[str, ...] = ()
    cluster_name: str | None = None
    leaving: Sequence[Departure] = ()
    losses: Sequence[str] = ()
    """The reasons why nodes or storage classes that left the stack file may not be removed."""
    removed: Mapping[str, Removal] = field(default_factory=dict)
    access: Access = field(default_factory=Access)
    nodes: Sequence[Mapping[str, Any]] = ()
    silent_handlers: Sequence[str] = ()
    """The nodes that have stopped reporting and have a pod of KubeVirt's virt-handler."""
    parking: Mapping[str, str] = field(default_factory=dict)
    """The jobs and VMs, in words, on each node that the stack file parks."""
    trouble: str | None = "it has not been asked"

    @property
    def answered(self) -> bool:
        return self.trouble is None

    @cached_property
    def failed_turns(self) -> dict[str, str]:
        notes = {node["metadata"]["name"]: node["metadata"].get("annotations", {}) for node in self.nodes}
        return {name: found[FAILED_TURN] for name, found in notes.items() if FAILED_TURN in found}


def survey(api: ApiClient, stack: Stack, grants: Grants) -> Survey:
    roster = roster_request(stack)
    try:
        version = api.get("/version")["gitVersion"]
        nodes = list(api.items("/api/v1/nodes", labelSelector=ROLE_LABEL))
        slots, kubevirt = api.find(SLOTS_PATH) or {}, api.find(_KUBEVIRT) or {}
        kubeadm, leaving = api.find(_KUBEADM), departures(api, nodes, roster)
        return Survey(
            patch_of(version),
            {
                node["metadata"]["name"]: patch_of(node["status"]["nodeInfo"]["kubeletVersion"])
                for node in nodes
            },
            kubevirt.get("status", {}).get("observedKubeVirtVersion"),
            tuple(parse_slots(slots)),
            kubeadm and yaml.safe_load(kubeadm["data"]["ClusterConfiguration"]).get("clusterName"),
            leaving,
            [
                *node_objections(leaving, roster),
                *class_objections(api, roster),
                *claim_objections(api, stack),
            ],
            read_removed(api),
            read_access(api, grants),
            nodes,
            _silent_handlers(api, nodes) if kubevirt else (),
            _work_on_parked_nodes(api, stack, nodes),
            trouble=None,
        )
    except ApiError as error:
        return Survey(trouble=str(error))


def _work_on_parked_nodes(api: ApiClient, stack: Stack, nodes: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    parked = {node.name for node in stack.nodes if node.parked}
    reporting = {node["metadata"]["name"] for node in nodes if readiness(node) != "Unknown"}
    return {
        name: work
        for name in sorted(parked & reporting)
        if (work := in_one_line(workloads_on(api, name), stack.maintenance.evict_jobs))
    }


def _silent_handlers(api: ApiClient, nodes: Sequence[Mapping[str, Any]]) -> list[str]:
    pods = virt_handlers.on_silent_nodes(api, nodes)
    return sorted({pod["spec"]["nodeName"] for pod in pods if pod["status"].get("phase") == "Running"})


def rename_objection(cluster: str, found: Survey) -> Iterator[str]:
    if found.cluster_name not in (None, cluster):
        yield (
            f'name: the cluster is called "{found.cluster_name}", which its hosts record, and the stack now '
            f'calls it "{cluster}". Put `gpucluster:name: {found.cluster_name}` into the stack file.'
        )


def objections(stack: Stack, found: Survey) -> Iterator[str]:
    yield from found.losses
    wanted = stack.kubernetes.version
    if found.api_version and (objection := skew.objection("Kubernetes", found.api_version, wanted)):
        yield f"kubernetes.version: {objection}"
    elif found.api_version and minor_of(found.api_version) != minor_of(wanted):
        for node in stack.nodes:
            running = found.kubelets.get(node.name, wanted)
            minors = skew.most_minors_for(node.role)
            if running and numbers(wanted)[1] - numbers(running)[1] > minors:
                yield (
                    f"kubernetes.version: {node.name} is still at {running}, which is too old for {wanted}. "
                    f"Stay at {found.api_version} until it has caught up, or take it out of the file."
                )
    if has_vms(stack) and found.kubevirt and re.match(r"v?\d+\.\d+\.\d+", found.kubevirt):
        version = stack.addons.kubevirt.values.get("imageTag") or KUBEVIRT.pinned(stack).version
        if objection := skew.objection("KubeVirt", found.kubevirt, str(version)):
            yield f"addons.kubevirt.version: {objection}"
        elif version != found.kubevirt:
            for name in found.silent_handlers:
                yield (
                    f"addons.kubevirt.version: the upgrade would never end, as {name} is silent and keeps "
                    "its old virt-handler. Switch it on. If it stays off, run `kubectl -n kubevirt delete "
                    f"pod --force -l {virt_handlers.SELECTOR} --field-selector spec.nodeName={name}`."
                )
