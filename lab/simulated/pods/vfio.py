"""Simulated KubeVirt GPU device plugin v1.6.0, and the GPU Operator's vfio-manager."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from .pci import Function, scan
from .plugin import Grant, Plugin, serve

# The real image has the whole of pci.ids. Like it, this one names an unlisted device by its id.
PCI_NAMES = {
    "0e0f": "GK208 HDMI/DP Audio Controller",
    "10ef": "GP102 HDMI Audio Controller",
    "128b": "GK208B [GeForce GT 710]",
    "1af1": "GA100 [A100 NVSwitch]",
    "1b06": "GP102 [GeForce GTX 1080 Ti]",
    "1eb8": "TU104GL [Tesla T4]",
    "20b2": "GA100 [A100 SXM4 80GB]",
    "20b5": "GA100 [A100 PCIe 80GB]",
    "22a3": "GH100 [H100 NVSwitch]",
    "22bc": "AD104 High Definition Audio Controller",
    "2330": "GH100 [H100 SXM5 80GB]",
    "2331": "GH100 [H100 PCIe]",
    "26b9": "AD102GL [L40S]",
    "27b2": "AD104GL [RTX 4000 Ada Generation]",
}


def resource_name(model: str) -> str:
    text = PCI_NAMES[model].upper() if model in PCI_NAMES else model
    return "nvidia.com/" + re.sub(r"\W", "", re.sub(r"[/.]|\s+", "_", text))


def vfio_plugin(resource: str, functions: list[Function], dev: Path = Path("/dev")) -> Plugin:
    groups = {function.address: function.group for function in functions}
    variable = "PCI_RESOURCE_" + re.sub(r"[/.]", "_", resource).upper()

    def allocate(addresses: list[str]) -> Grant:
        nodes = sorted({f"/dev/vfio/{groups[address]}" for address in addresses})
        return Grant({variable: ",".join(addresses)}, ["/dev/vfio/vfio", *nodes])

    return Plugin(
        resource, list(groups), allocate, lambda address: (dev / f"vfio/{groups[address]}").exists()
    )


def gpu_plugins(functions: list[Function]) -> list[Plugin]:
    """Every NVIDIA function on vfio-pci is offered, whatever its class."""
    bound = [
        function for function in functions if function.vendor == "10de" and function.driver == "vfio-pci"
    ]
    models = sorted({function.model for function in bound})
    return [vfio_plugin(resource_name(model), [f for f in bound if f.model == model]) for model in models]


def main() -> None:
    serve(gpu_plugins(scan()))


def sandbox() -> None:
    """The operator's copy starts only after its validator has seen every GPU on vfio-pci."""
    while waiting := [gpu.address for gpu in scan() if gpu.is_gpu and gpu.driver != "vfio-pci"]:
        print(f"simulated sandbox validator: not bound to vfio-pci: {' '.join(waiting)}")
        time.sleep(3)
    main()


def _rebind(function: Function, driver: str) -> None:
    (function.path / "driver_override").write_text(f"{driver}\n")
    if (function.path / "driver").exists():
        (function.path / "driver/unbind").write_text(function.address)
    if driver:
        (function.path / f"../../drivers/{driver}/bind").write_text(function.address)


def manager() -> None:
    os.chroot("/host")
    os.chdir("/")
    if not os.path.ismount("/sys/bus/pci"):
        sys.exit("simulated vfio-manager: this host's PCI devices are not the lab's, so they are left alone")
    if shutil.which("nvidia-smi") and subprocess.run(["nvidia-smi", "-L"], check=False).returncode == 0:
        sys.exit("simulated vfio-manager: the NVIDIA driver is installed on the host")
    subprocess.run(["/sbin/modprobe", "vfio-pci"], check=True)
    classes = {"0300", "0302", "0403"} | ({"0680"} if os.environ.get("BIND_NVSWITCHES") == "true" else set())
    functions = [
        function for function in scan() if function.vendor == "10de" and function.pci_class in classes
    ]
    for function in functions:
        if function.driver != "vfio-pci":
            _rebind(function, "vfio-pci")
    signal.signal(signal.SIGTERM, lambda *_: None)
    signal.pause()
    for function in functions:
        _rebind(function, "")
