"""The host's PCI devices, as sysfs lists them."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass

from ..core.host import Host

BUS = "/sys/bus/pci"
NVIDIA = "10de"
# Devices behind Intel's VMD have a domain of five digits.
ADDRESS = re.compile(r"[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")


@dataclass(frozen=True)
class PciDevice:
    address: str
    id: str
    """Vendor and device, such as `10de:2330`."""
    class_code: str
    """Class and subclass, such as `0302`."""
    driver: str | None
    iommu_group: int | None
    parent: str | None = None
    """On a virtual function, the address of its physical one."""

    @property
    def folder(self) -> str:
        return f"{BUS}/devices/{self.address}"

    @property
    def vendor(self) -> str:
        return self.id.partition(":")[0]

    @property
    def slot(self) -> str:
        """The address without the function: what the parts of one card have in common."""
        return self.address.rpartition(".")[0]

    @property
    def is_nvidia_gpu(self) -> bool:
        return self.vendor == NVIDIA and self.class_code.startswith("03") and self.parent is None

    @property
    def is_bridge(self) -> bool:
        """A host, ISA or PCI bridge. An NVSwitch (0680) is in the bridge class too, but is an endpoint."""
        return self.class_code in ("0600", "0601", "0604", "0609")

    def __str__(self) -> str:
        return f"{self.address} ({self.id}, {self.driver or 'no driver'})"


def devices(host: Host) -> list[PciDevice]:
    """Every function, virtual ones too, in the order of the bus."""
    folder = host.path(f"{BUS}/devices")
    addresses = [name for name in os.listdir(folder) if ADDRESS.fullmatch(name)] if folder.is_dir() else []
    found = (device(host, address) for address in sorted(addresses, key=lambda name: (len(name), name)))
    return [entry for entry in found if entry]


def device(host: Host, address: str) -> PciDevice | None:
    folder = f"{BUS}/devices/{address}"
    vendor, model, code = (
        (host.read(f"{folder}/{name}") or "").strip().removeprefix("0x")
        for name in ("vendor", "device", "class")
    )
    if not vendor:
        return None
    group = link_name(host, f"{folder}/iommu_group")
    return PciDevice(
        address=address,
        id=f"{vendor}:{model}",
        class_code=code[:4],
        driver=link_name(host, f"{folder}/driver"),
        iommu_group=int(group) if group else None,
        parent=link_name(host, f"{folder}/physfn"),
    )


def answers(host: Host, card: PciDevice) -> bool:
    """A card that fell off the bus stays listed, and reads as all ones."""
    with suppress(OSError), host.path(f"{card.folder}/config").open("rb", buffering=0) as config:
        return config.read(2) != b"\xff\xff"
    return True


def attribute(host: Host, device: PciDevice, name: str) -> str:
    """Empty where the device lacks the file, or cannot answer."""
    try:
        return (host.read(f"{device.folder}/{name}") or "").strip()
    except OSError:
        return ""


def link_name(host: Host, link: str) -> str | None:
    """The last part of a link's target."""
    try:
        return os.path.basename(os.readlink(host.path(link)))
    except OSError:
        return None
