"""Simulated virt-operator and virt-handler of KubeVirt v1.9.0. They offer devices, and run no VM."""

import os
from pathlib import Path

from . import api, virt_controller
from .api import Object, dig
from .objects import NODE_NAME, blocks_uninstall, conditions, daemon_set, definition, rolled_out
from .pci import Function, scan
from .plugin import SOCKETS, Grant, Plugin
from .vfio import vfio_plugin

VERSION = "v1.9.0"
GROUP = "/apis/kubevirt.io/v1"
KUBEVIRTS = f"{GROUP}/namespaces/kubevirt/kubevirts"
DAEMON_SETS = "/apis/apps/v1/namespaces/kubevirt/daemonsets"
FINALIZER = "foregroundDeleteKubeVirt"
HOST_DEV = Path("/host/dev")
WORKLOADS = [
    definition("virtualmachines.kubevirt.io", "VirtualMachine", "v1", "Namespaced", short="vm vms"),
    definition(
        "virtualmachineinstances.kubevirt.io", "VirtualMachineInstance", "v1", "Namespaced", False, "vmi"
    ),
]


def handler_daemon_set(spec: Object) -> Object:
    placement = dig(spec, "workloads", "nodePlacement", default={})
    tolerations = [{"key": "CriticalAddonsOnly", "operator": "Exists"}, *placement.get("tolerations", [])]
    pod = placement | {"serviceAccountName": "kubevirt-operator", "tolerations": tolerations}
    container = {"image": f"quay.io/kubevirt/virt-handler:{VERSION}", "env": [NODE_NAME]}
    mounts = {str(SOCKETS): str(SOCKETS), str(HOST_DEV): "/dev"}
    return daemon_set("virt-handler", container, pod, mounts, label="kubevirt.io")


def _uninstall(path: str, kubevirt: Object) -> None:
    # Upstream's webhook refuses the deletion itself; here the finalizer holds it.
    if blocks_uninstall(kubevirt) and any(
        api.items(f"{GROUP}/{d['spec']['names']['plural']}") for d in WORKLOADS
    ):
        return
    for workload in WORKLOADS:
        api.delete(f"{api.CRDS}/{workload['metadata']['name']}")
    api.delete(f"{DAEMON_SETS}/virt-handler")
    api.patch(path, {"metadata": {"finalizers": None}})


def _reconcile() -> None:
    for kubevirt in api.items(KUBEVIRTS):
        metadata = kubevirt["metadata"]
        path = f"{KUBEVIRTS}/{metadata['name']}"
        if "deletionTimestamp" in metadata:
            _uninstall(path, kubevirt)
            continue
        if FINALIZER not in metadata.get("finalizers", []):
            api.patch(path, {"metadata": {"finalizers": [FINALIZER]}})
        for workload in WORKLOADS:
            api.create(api.CRDS, workload)
        handlers = api.apply(DAEMON_SETS, handler_daemon_set(kubevirt["spec"]))
        # Upstream does not count a DaemonSet that wants no pod as ready.
        ready = rolled_out(handlers) and handlers["status"]["numberReady"] > 0
        status = {
            "phase": "Deployed" if ready else "Deploying",
            "conditions": conditions(ready),
            "observedGeneration": metadata["generation"],
            "operatorVersion": VERSION,
            "targetKubeVirtVersion": VERSION,
        } | ({"observedKubeVirtVersion": VERSION} if ready else {})
        api.patch(f"{path}/status", {"status": status})
        lists = dig(kubevirt, "spec", "configuration", "permittedHostDevices", default={}).values()
        virt_controller.reconcile({entry["resourceName"] for entries in lists for entry in entries})


def operator() -> None:
    api.follow([KUBEVIRTS, DAEMON_SETS, virt_controller.INSTANCES, virt_controller.LAUNCHERS], _reconcile)


def _assignable(function: Function) -> bool:
    vgpu_type = function.path / "nvidia/current_vgpu_type"
    if function.driver == "nvidia" and vgpu_type.exists():
        return vgpu_type.read_text().strip() != "0"
    return function.driver == "vfio-pci"


def host_devices(spec: Object, functions: list[Function]) -> dict[str, list[Function]]:
    """The functions that virt-handler itself offers, by resource name."""
    permitted = dig(spec, "configuration", "permittedHostDevices", "pciHostDevices", default=[])
    own = [entry for entry in permitted if not entry.get("externalResourceProvider")]
    names = {entry["pciVendorSelector"].lower(): entry["resourceName"] for entry in own}
    found: dict[str, list[Function]] = {}
    for function in functions:
        if (name := names.get(f"{function.vendor}:{function.model}")) and _assignable(function):
            found.setdefault(name, []).append(function)
    return found


def handler() -> None:
    running: dict[str, Plugin] = {}
    scanned = None
    kvm = HOST_DEV / "kvm"
    slots = [f"kvm{index}" for index in range(1000 if kvm.exists() else 0)]
    Plugin("devices.kubevirt.io/kvm", slots, lambda _: Grant(device_nodes=["/dev/kvm"])).start()

    def reconcile() -> None:
        """Scan only when the settings change, and never refresh a resource that is being served."""
        nonlocal scanned
        for kubevirt in api.items(KUBEVIRTS):
            if kubevirt["spec"] == scanned:
                continue
            found = host_devices(kubevirt["spec"], scan())
            for name in set(running) - set(found):
                running.pop(name).stop()
            for name in set(found) - set(running):
                running[name] = vfio_plugin(name, found[name], HOST_DEV)
                running[name].start()
            labels = {"kubevirt.io/schedulable": "true"}
            api.patch(f"{api.NODES}/{os.environ['NODE_NAME']}", {"metadata": {"labels": labels}})
            scanned = kubevirt["spec"]

    api.follow([KUBEVIRTS], reconcile)
