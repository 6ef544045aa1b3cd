"""The KubeVirt resource."""

from typing import Any

from ..config.catalogue_vms import permitted_host_devices
from ..config.stack import Stack
from ..config.teams import pod_security
from ..config.versions import minor_of
from ..kube.addon import ANY_TAINT, controller_tolerations
from ..kube.merge import deep_merge
from .objects import BLOCK_UNINSTALL, awaited

NAMESPACE = "kubevirt"


def kubevirt(stack: Stack) -> dict[str, Any]:
    version = stack.addons.pin("kubevirt").version
    gates = ["HostDevices"]
    configuration: dict[str, Any] = {"permittedHostDevices": permitted_host_devices(stack)}
    # Otherwise virt-handler removes the mediated devices that it did not make.
    if minor_of(version) == "1.7":
        gates.append("DisableMDEVConfiguration")
    else:
        configuration["mediatedDevicesConfiguration"] = {"enabled": False}
    # That level refuses a pod with no seccomp profile. The profile is for all VMs, and blocks post-copy
    # migration, so other clusters go without.
    if any(pod_security(stack, name) == "restricted" for name in stack.namespaces):
        profile = {"customProfile": {"runtimeDefaultProfile": True}}
        configuration["seccompConfiguration"] = {"virtualMachineInstanceProfile": profile}
    ours = {
        "configuration": configuration,
        "infra": {
            "nodePlacement": {
                "nodeSelector": {"node-role.kubernetes.io/control-plane": ""},
                "tolerations": controller_tolerations(stack),
            }
        },
        # KubeVirt is not available until one virt-handler runs, and no worker may have joined yet.
        "workloads": {"nodePlacement": {"tolerations": ANY_TAINT}},
        "uninstallStrategy": BLOCK_UNINSTALL,
    }
    spec = deep_merge(ours, stack.addons.kubevirt.values)
    theirs = ((spec["configuration"] or {}).get("developerConfiguration") or {}).get("featureGates") or []
    every_gate = {"featureGates": list(dict.fromkeys([*gates, *theirs]))}
    spec = deep_merge(spec, {"configuration": {"developerConfiguration": every_gate}})
    return {
        "apiVersion": "kubevirt.io/v1",
        "kind": "KubeVirt",
        "metadata": {
            "name": "kubevirt",
            "namespace": NAMESPACE,
            "annotations": awaited("observedKubeVirtVersion", spec.get("imageTag") or version),
        },
        "spec": spec,
    }
