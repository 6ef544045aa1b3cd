"""One look at the running cluster, before a run changes it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..agent import skew
from ..agent.runner import KUBELET_SKEW
from ..agent.slots import SLOTS_PATH, parse_slots
from ..config.modes import MODES, modes_in
from ..config.stack import Stack
from ..config.versions import minor_of
from ..kube.client import ApiClient, ApiError
from .names import ROLE_LABEL

_KUBEVIRT = "/apis/kubevirt.io/v1/namespaces/kubevirt/kubevirts/kubevirt"


@dataclass(frozen=True)
class Survey:
    """Empty where no API answers, as before the first run. The hosts check their own versions too."""

    api_version: str | None = None
    kubelets: dict[str, str] = field(default_factory=dict)
    """The version on each Node."""
    kubevirt: str | None = None
    out_of_service: tuple[str, ...] = ()


def survey(kubeconfig: str) -> Survey:
    api = ApiClient(kubeconfig, patience=0, timeout=5)
    try:
        version = api.get("/version")["gitVersion"]
        nodes = api.get("/api/v1/nodes", labelSelector=ROLE_LABEL, resourceVersion="0")["items"]
        slots, kubevirt = api.find(SLOTS_PATH) or {}, api.find(_KUBEVIRT) or {}
    except ApiError:
        return Survey()
    return Survey(
        _plain(version),
        {node["metadata"]["name"]: _plain(node["status"]["nodeInfo"]["kubeletVersion"]) for node in nodes},
        kubevirt.get("status", {}).get("observedKubeVirtVersion"),
        tuple(parse_slots(slots)),
    )


def _plain(version: str) -> str:
    return ".".join(re.findall(r"\d+", version)[:3])


def objections(stack: Stack, found: Survey) -> Iterator[str]:
    wanted = stack.kubernetes.version
    if found.api_version and (objection := skew.objection("Kubernetes", found.api_version, wanted)):
        yield f"kubernetes.version: {objection}"
    elif found.api_version and minor_of(found.api_version) != minor_of(wanted):
        for node in stack.nodes:
            running = found.kubelets.get(node.name, wanted)
            minors = 1 if node.role == "control-plane" else KUBELET_SKEW
            if running and skew.numbers(wanted)[1] - skew.numbers(running)[1] > minors:
                yield (
                    f"kubernetes.version: {node.name} is still at {running}, which is too old for {wanted}. "
                    f"Stay at {found.api_version} until it has caught up, or take it out of the file."
                )
    has_machines = any(MODES[mode].workloads == "vms" for mode in modes_in(stack))
    if has_machines and found.kubevirt and re.match(r"v?\d+\.\d+\.\d+", found.kubevirt):
        version = stack.addons.kubevirt.values.get("imageTag") or stack.addons.pin("kubevirt").version
        if objection := skew.objection("KubeVirt", found.kubevirt, str(version)):
            yield f"addons.kubevirt.version: {objection}"
