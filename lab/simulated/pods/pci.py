"""The PCI functions in a container's /sys."""

from dataclasses import dataclass
from pathlib import Path

DEVICES = Path("/sys/bus/pci/devices")


@dataclass(frozen=True)
class Function:
    path: Path
    vendor: str
    model: str
    pci_class: str
    driver: str | None
    group: str | None

    @property
    def address(self) -> str:
        return self.path.name

    @property
    def is_gpu(self) -> bool:
        return self.vendor == "10de" and self.pci_class in ("0300", "0302")


def _link_name(link: Path) -> str | None:
    return link.readlink().name if link.is_symlink() else None


def scan(devices: Path = DEVICES) -> list[Function]:
    found = []
    for path in sorted(devices.glob("*")):
        vendor, model, pci_class = ((path / name).read_text()[2:6] for name in ("vendor", "device", "class"))
        driver, group = _link_name(path / "driver"), _link_name(path / "iommu_group")
        found.append(Function(path, vendor, model, pci_class, driver, group))
    return found
