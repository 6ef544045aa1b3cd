"""The resources of CDI, which imports the disks of virtual machines."""

from typing import Any

from ..config.catalogue_vms import vm_pools
from ..config.stack import Stack
from ..kube.addon import controller_tolerations
from ..kube.merge import deep_merge
from .objects import BLOCK_UNINSTALL, awaited

NAMESPACE = "cdi"
_API_VERSION = "cdi.kubevirt.io/v1beta1"


def cdi(stack: Stack) -> dict[str, Any]:
    # A local disk must be made on the node that the VM is scheduled to.
    config: dict[str, Any] = {"featureGates": ["HonorWaitForFirstConsumer"]}
    if proxy := stack.site.proxy:
        direct = [*proxy.no_proxy, stack.kubernetes.pod_cidr, stack.kubernetes.service_cidr]
        no_proxy = ",".join([*direct, ".svc", ".cluster.local"])
        config["importProxy"] = {"HTTPProxy": proxy.url, "HTTPSProxy": proxy.url, "noProxy": no_proxy}
    ours: dict[str, Any] = {
        "config": config,
        "infra": {"tolerations": controller_tolerations(stack)},
        "uninstallStrategy": BLOCK_UNINSTALL,
    }
    if tolerations := _importer_tolerations(stack):
        ours["workload"] = {"tolerations": tolerations}
    version = stack.addons.pin("cdi").version
    return {
        "apiVersion": _API_VERSION,
        "kind": "CDI",
        "metadata": {"name": "cdi", "annotations": awaited("observedVersion", version)},
        "spec": deep_merge(ours, stack.addons.cdi.values),
    }


def _importer_tolerations(stack: Stack) -> list[dict[str, str]]:
    """An importer runs on its VM's node."""
    pools = vm_pools(stack)
    taints = {
        (taint.key, taint.effect) for node in stack.nodes if node.pool_name in pools for taint in node.taints
    }
    return [{"key": key, "operator": "Exists", "effect": effect} for key, effect in sorted(taints)]


def storage_profile(storage_class: str, access_mode: str) -> dict[str, Any]:
    """CDI does not know our provisioners, and without this a DataVolume with no access mode stalls."""
    return {
        "apiVersion": _API_VERSION,
        "kind": "StorageProfile",
        "metadata": {
            "name": storage_class,
            "annotations": {"pulumi.com/patchFieldManager": "gpucluster", "pulumi.com/patchForce": "true"},
        },
        "spec": {"claimPropertySets": [{"accessModes": [access_mode], "volumeMode": "Filesystem"}]},
    }
