"""PCI devices as a hardware file lists them, and what is known of the NVIDIA cards among them."""

import uuid
from dataclasses import dataclass, field
from typing import Any

NVIDIA, MELLANOX = "10de", "15b3"


@dataclass(frozen=True)
class Card:
    name: str
    memory: int
    """In MiB."""
    architecture: str
    mig: bool = False


CARDS = {
    "2330": Card("NVIDIA H100 80GB HBM3", 81559, "Hopper", mig=True),
    "2331": Card("NVIDIA H100 PCIe", 81559, "Hopper", mig=True),
    "20b2": Card("NVIDIA A100-SXM4-80GB", 81920, "Ampere", mig=True),
    "20b5": Card("NVIDIA A100 80GB PCIe", 81920, "Ampere", mig=True),
    "26b9": Card("NVIDIA L40S", 46068, "Ada Lovelace"),
    "27b2": Card("NVIDIA RTX 4000 Ada Generation", 20475, "Ada Lovelace"),
    "1eb8": Card("Tesla T4", 15360, "Turing"),
    "1b06": Card("NVIDIA GeForce GTX 1080 Ti", 11264, "Pascal"),
}
UNLISTED_CARD = Card("NVIDIA Graphics Device", 16384, "Unknown")

COMPUTE_CAPABILITIES = {
    "Pascal": "6.1",
    "Turing": "7.5",
    "Ampere": "8.0",
    "Ada Lovelace": "8.9",
    "Hopper": "9.0",
}

# Drivers that a stock host has loaded, by PCI class.
STOCK_DRIVERS = {
    "0106": "ahci",
    "0108": "nvme",
    "0200": "igb",
    "0403": "snd_hda_intel",
    "0604": "pcieport",
    "0c03": "xhci_hcd",
}


def card_uuid(machine_id: str, address: str) -> str:
    return f"GPU-{uuid.uuid5(uuid.NAMESPACE_OID, machine_id + address)}"


@dataclass
class Device:
    address: str
    pci_class: str
    vendor: str
    model: str
    group: int | None = None
    backs: str | None = None
    driver: str | None = None
    override: str | None = None
    parent: str | None = None
    """On a virtual function, the address of the card."""
    vgpu_type: int = 0
    xids: tuple[int, ...] = ()
    """The errors that the card has raised since the boot."""
    readings: dict[str, str] = field(default_factory=dict)
    """What a test has broken since the boot: a field of nvidia-smi, a file of the port, or `lost`."""

    @classmethod
    def listed(cls, entry: dict[str, Any]) -> "Device":
        vendor, model = entry["id"].lower().split(":")
        return cls(
            entry["address"], entry["class"], vendor, model, entry.get("iommuGroup"), entry.get("backs")
        )

    @property
    def is_gpu(self) -> bool:
        return self.vendor == NVIDIA and self.pci_class.startswith("03")

    @property
    def is_switch(self) -> bool:
        return self.vendor == NVIDIA and self.pci_class == "0680"

    @property
    def card(self) -> Card:
        return CARDS.get(self.model, UNLISTED_CARD)

    @property
    def stock_driver(self) -> str | None:
        return "mlx5_core" if self.vendor == MELLANOX else STOCK_DRIVERS.get(self.pci_class)
