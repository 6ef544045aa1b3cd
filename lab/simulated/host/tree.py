"""The files under /sys, /proc and /dev that show a simulated kernel, and what writing to them does."""

import errno
import json
from dataclasses import dataclass

from . import vgpu
from .devices import COMPUTE_CAPABILITIES, Device, card_uuid
from .kernel import Kernel, refusal

MOUNT = "/run/lab/hardware"
PCI = "sys/bus/pci"
GROUPS = "sys/kernel/iommu_groups"
CONTROL = "control"
"""Takes the commands of the simulated modprobe hooks, of sriov-manage, and of tests that break a card."""
WRITABLE = {CONTROL, "bind", "unbind", "new_id", "drivers_probe", "driver_override", "current_vgpu_type"}


@dataclass(frozen=True)
class Symlink:
    target: str


Tree = dict[str, str | Symlink | None]
"""Text, a link or (None) a folder, by relative path."""

PLACEHOLDER = Symlink("/dev/null")
_PORT = {
    "state": "4: ACTIVE",
    "phys_state": "5: LinkUp",
    "rate": "400 Gb/sec (4X NDR)",
    "link_layer": "InfiniBand",
    "counters/link_downed": "0",
    "counters/symbol_error": "0",
}


def tree(kernel: Kernel) -> Tree:
    files: Tree = dict.fromkeys(
        (
            f"{PCI}/devices",
            f"{PCI}/drivers",
            GROUPS,
            "sys/module",
            "proc/driver",
            "dev/vfio",
            "dev/infiniband",
        )
    )
    files[f"{PCI}/drivers_probe"] = ""
    files["dev/kmsg"] = "".join(f"4,{number},0,-;{line}\n" for number, line in enumerate(kernel.log))
    for driver in kernel.drivers:
        files |= {f"{PCI}/drivers/{driver}/{name}": "" for name in ("bind", "unbind")}
    for device in kernel.devices.values():
        own = _attributes(device) | _children(kernel, device) | _sriov(kernel, device) | _nvml(kernel, device)
        files |= {f"{PCI}/devices/{device.address}/{name}": content for name, content in own.items()}
        if device.driver:
            files[f"{PCI}/drivers/{device.driver}/{device.address}"] = Symlink(
                f"../../devices/{device.address}"
            )
        if device.group is not None:
            link = Symlink(f"../../../../bus/pci/devices/{device.address}")
            files[f"{GROUPS}/{device.group}/devices/{device.address}"] = link
    return files | _module_files(kernel)


def _attributes(device: Device) -> Tree:
    files: Tree = {
        "vendor": f"0x{device.vendor}\n",
        "device": f"0x{device.model}\n",
        "class": f"0x{device.pci_class}00\n",
        "subsystem_vendor": f"0x{device.vendor}\n",
        "subsystem_device": "0x0000\n",
        "resource": "0x0 0x0 0x0\n",
        "config": ("\udcff" if device.readings.get("lost") else "\0") * 256,
        "numa_node": "-1\n",
        "driver_override": f"{device.override or '(null)'}\n",
    }
    if device.driver:
        files["driver"] = Symlink(f"../../drivers/{device.driver}")
    if device.group is not None:
        files["iommu_group"] = Symlink(f"../../../../kernel/iommu_groups/{device.group}")
    return files


def _children(kernel: Kernel, device: Device) -> Tree:
    """The interfaces and disks that a device has while its own driver holds it."""
    if device.driver is None or device.driver != device.stock_driver:
        return {}
    files: Tree = {}
    back = Symlink(f"../../../{device.address}")
    index = [d for d in kernel.devices.values() if d.stock_driver == device.driver].index(device)
    if device.pci_class.startswith("02"):
        infiniband = device.pci_class == "0207"
        name = kernel.uplink if device.backs == "uplink" else f"{'ibs' if infiniband else 'ens'}{index}"
        files |= {f"net/{name}/device": back, f"net/{name}/type": "32\n" if infiniband else "1\n"}
    if device.driver == "mlx5_core":
        files[f"infiniband/mlx5_{index}/device"] = back
        port = {name: device.readings.get(name, value) for name, value in _PORT.items()}
        files |= {f"infiniband/mlx5_{index}/ports/1/{name}": f"{value}\n" for name, value in port.items()}
        files[f"infiniband_verbs/uverbs{index}/ibdev"] = f"mlx5_{index}\n"
        if "ib_umad" in kernel.modules:
            files[f"infiniband_mad/umad{index}/ibdev"] = f"mlx5_{index}\n"
    if device.backs == "root-disk" and device.driver == "nvme":
        files |= {"nvme/nvme0/nvme0n1/dev": "259:0\n", "nvme/nvme0/nvme0n1/nvme0n1p1/dev": "259:1\n"}
    elif device.backs == "root-disk":
        disk = "ata1/host0/target0:0:0/0:0:0:0/block/sda"
        files |= {f"{disk}/dev": "8:0\n", f"{disk}/sda1/dev": "8:1\n"}
    return files


def _sriov(kernel: Kernel, device: Device) -> Tree:
    if vgpu.has_sriov(device):
        functions = kernel.functions_of(device)
        files: Tree = {"sriov_totalvfs": f"{vgpu.TOTAL_FUNCTIONS}\n", "sriov_numvfs": f"{len(functions)}\n"}
        return files | {
            f"virtfn{n}": Symlink(f"../{function.address}") for n, function in enumerate(functions)
        }
    if not device.parent:
        return {}
    files = {"physfn": Symlink(f"../{device.parent}")}
    if device.driver == "nvidia":
        rows = "".join(f"{type_id:<5} : {name}\n" for type_id, name in vgpu.creatable(kernel, device).items())
        files["nvidia/creatable_vgpu_types"] = "ID    : vGPU Name\n" + rows
        files["nvidia/current_vgpu_type"] = f"{device.vgpu_type}\n"
    return files


def _nvml(kernel: Kernel, device: Device) -> Tree:
    """No real driver has this folder. The lab's NVML library reads it, where NVIDIA's asks the driver."""
    cards = sorted(card.address for card in kernel.bound_to("nvidia") if not card.parent)
    if device.address not in cards:
        return {}
    facts = {
        "minor": cards.index(device.address),
        "uuid": card_uuid(kernel.machine_id, device.address),
        "name": device.card.name,
        "memory": device.card.memory,
        "capability": COMPUTE_CAPABILITIES.get(device.card.architecture, "0.0"),
        "mig": int(device.card.mig),
        "driver": kernel.modules["nvidia"][0],
        "xids": " ".join(map(str, device.xids)),
        "readings": json.dumps(device.readings),
    }
    return {f"nvml/{name}": f"{value}\n" for name, value in facts.items()}


def _module_files(kernel: Kernel) -> Tree:
    files: Tree = {f"sys/module/{module}/initstate": "live\n" for module in kernel.modules}
    if "vfio_pci" in kernel.modules:
        files |= {"dev/vfio/vfio": PLACEHOLDER, f"{PCI}/drivers/vfio-pci/new_id": ""}
        files |= {f"dev/vfio/{device.group}": PLACEHOLDER for device in kernel.bound_to("vfio-pci")}
    if "nvidia" in kernel.modules:
        version, flavour = kernel.modules["nvidia"]
        kind = "Open Kernel Module for x86_64" if flavour == "open" else "x86_64 Kernel Module"
        files["proc/driver/nvidia/version"] = f"NVRM version: NVIDIA UNIX {kind}  {version}  (simulated)\n"
        files["sys/module/nvidia/version"] = f"{version}\n"
    vgpus = [device for device in kernel.devices.values() if device.vgpu_type]
    files |= {f"dev/vfio/{name}": PLACEHOLDER for device in vgpus for name in ("vfio", device.group)}
    adapters = [device for device in kernel.devices.values() if device.stock_driver == "mlx5_core"]
    for index, adapter in enumerate(adapters):
        if adapter.driver == "mlx5_core":
            files[f"dev/infiniband/uverbs{index}"] = PLACEHOLDER
            if "ib_umad" in kernel.modules:
                files[f"dev/infiniband/umad{index}"] = PLACEHOLDER
    if "rdma_ucm" in kernel.modules:
        files["dev/infiniband/rdma_cm"] = PLACEHOLDER
    return files


def write(kernel: Kernel, path: str, text: str) -> None:
    """Do what the kernel does on a write to `path`, or raise its error."""
    value = text.removesuffix("\n")
    match path.removeprefix(f"{PCI}/").split("/"), value.split():
        case ["control"], ["load", module, *traits]:
            kernel.load(module, *traits)
        case ["control"], ["unload", module, *_]:
            kernel.unload(module)
        case ["control"], ["enable-functions", address]:
            vgpu.enable(kernel, address)
        case ["control"], ["disable-functions", address]:
            vgpu.disable(kernel, address)
        case ["control"], ["raise-xid", address, number]:
            kernel.raise_xid(address, int(number))
        case ["control"], ["log", *words]:
            kernel.log.append(" ".join(words))
        case ["control"], ["set", address, name, *words]:
            kernel.find(address).readings[name] = " ".join(words)
        case ["drivers_probe"], _:
            kernel.probe(value)
        case ["drivers", driver, "bind"], _:
            kernel.bind(driver, value)
        case ["drivers", driver, "unbind"], _:
            kernel.unbind(driver, value)
        case ["drivers", "vfio-pci", "new_id"], [vendor, model]:
            kernel.add_id(vendor.lower(), model.lower())
        case ["devices", address, "driver_override"], _:
            kernel.find(address).override = value or None
        case ["devices", address, "nvidia", "current_vgpu_type"], _:
            vgpu.set_type(kernel, kernel.find(address), value)
        case _:
            raise refusal(errno.EINVAL)
