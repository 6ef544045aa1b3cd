"""What the modes for virtual machines share."""

from ..hardware.cards import find_card
from ..model.gpu import HostDevice
from .mode import Mode, VmDevice

_ADAPTERS = {
    "15b3:1017": "mellanox.com/cx5_ib_pf",
    "15b3:101b": "mellanox.com/cx6_ib_pf",
    "15b3:1021": "mellanox.com/cx7_ib_pf",
    "15b3:1023": "mellanox.com/cx8_ib_pf",
}


class VmMode(Mode):
    for_vms = True
    why_no_burn_in = "its cards belong to VMs, so only a VM can test them"
    uses_nvidia_plugin = False


def host_device(device: HostDevice) -> VmDevice:
    name = device.resource_name or default_name(device.device)
    return VmDevice("host-device", device.device, name, device.count)


def default_name(pci_id: str) -> str:
    if card := find_card(pci_id):
        # A few of the plugin's names are too long for Kubernetes, or end in `_`.
        vendor, _, name = card.resource_name.partition("/")
        return f"{vendor}/{name[:63].rstrip('_')}"
    return _ADAPTERS.get(pci_id, f"gpucluster.io/pci_{pci_id.replace(':', '_')}")
