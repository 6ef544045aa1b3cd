"""What a pool gives to virtual machines: each device's resource name, count and one advertiser."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from .catalogue import HGX_GPUS, Card, find_card
from .catalogue_vgpu import may_use_functions, may_use_mdev, parse_profile, vgpus_per_card
from .gpu import Gpu, HostDevice
from .modes import MODES, uses_operator
from .pools import Pool
from .stack import Stack

Advertiser = Literal["standalone-plugin", "sandbox-plugin", "virt-handler"]

_ADAPTERS = {
    "15b3:1017": "mellanox.com/cx5_ib_pf",
    "15b3:101b": "mellanox.com/cx6_ib_pf",
    "15b3:1021": "mellanox.com/cx7_ib_pf",
    "15b3:1023": "mellanox.com/cx8_ib_pf",
}


@dataclass(frozen=True)
class VmDevice:
    kind: Literal["gpu", "nvswitch", "host-device", "vgpu"]
    selector: str
    """A PCI id, or a mediated device's type."""
    resource_name: str
    count: int | None
    """Per node. None where we cannot tell how many vGPUs fit."""
    advertiser: Advertiser = "virt-handler"
    mediated: bool = False
    profile: str | None = None


def vm_pools(stack: Stack) -> dict[str, Pool]:
    return {
        name: pool
        for name, pool in sorted(stack.pools.items())
        if (mode := stack.mode_of(pool)) and MODES[mode].workloads == "vms"
    }


def vm_devices(stack: Stack, pool: Pool) -> list[VmDevice]:
    """The pool's GPU comes first. Empty for a pool without VMs, and for one that the checks refuse."""
    card = find_card(pool.gpu.device) if pool.gpu else None
    if not pool.gpu or not card:
        return []
    others = [_host_device(device) for device in pool.host_devices]
    if stack.mode_of(pool) == "passthrough":
        return _with_plugin(stack, pool.gpu, [*_whole_cards(pool.gpu, card), *others])
    if stack.mode_of(pool) == "vgpu" and (vgpus := _vgpus(stack, pool.gpu, card)):
        return [*vgpus, *others]
    return []


def plugin_of(stack: Stack, pool: Pool) -> Advertiser | None:
    """The copy of NVIDIA's plugin that runs on the pool's nodes, if any does."""
    advertisers = (device.advertiser for device in vm_devices(stack, pool))
    return next((advertiser for advertiser in advertisers if advertiser != "virt-handler"), None)


def _whole_cards(gpu: Gpu, card: Card) -> list[VmDevice]:
    devices = [VmDevice("gpu", card.id, gpu.resource_name or _default_name(card.id), gpu.count)]
    if card.nvswitch and gpu.nvswitches and gpu.count == HGX_GPUS:
        switch = card.nvswitch
        devices.append(VmDevice("nvswitch", switch.id, _default_name(switch.id), switch.count))
    return devices


def _host_device(device: HostDevice) -> VmDevice:
    name = device.resource_name or _default_name(device.device)
    return VmDevice("host-device", device.device, name, device.count)


def _default_name(pci_id: str) -> str:
    if card := find_card(pci_id):
        # A few of the plugin's names are too long for Kubernetes, or end in `_`.
        vendor, _, name = card.resource_name.partition("/")
        return f"{vendor}/{name[:63].rstrip('_')}"
    return _ADAPTERS.get(pci_id, f"gpucluster.io/pci_{pci_id.replace(':', '_')}")


def _with_plugin(stack: Stack, gpu: Gpu, devices: list[VmDevice]) -> list[VmDevice]:
    """NVIDIA's plugin takes every NVIDIA device on vfio-pci, under its own names: it gets all or none."""
    cards = {device: card for device in devices if (card := find_card(device.selector))}
    if any(device.resource_name != card.resource_name for device, card in cards.items()):
        return devices
    # The operator holds its plugin back until every GPU of the host is on vfio-pci.
    sandbox = stack.addons.gpu_operator.enabled and not gpu.addresses
    plugin: Advertiser = "sandbox-plugin" if sandbox else "standalone-plugin"
    return [replace(device, advertiser=plugin) if device in cards else device for device in devices]


def _vgpus(stack: Stack, gpu: Gpu, card: Card) -> list[VmDevice]:
    profile = parse_profile(card, gpu.profile or "")
    if not profile:
        return []
    per_card = vgpus_per_card(card, profile)
    name = gpu.resource_name or f"nvidia.com/{profile.type_name.replace(' ', '_')}"
    count = None if per_card is None else per_card * gpu.count
    function = VmDevice("vgpu", card.id, name, count, profile=profile.name)
    devices = [function] if may_use_functions(card) else []
    if may_use_mdev(card):
        by_operator = stack.vgpu.manager.image and uses_operator(stack)
        advertiser: Advertiser = "sandbox-plugin" if by_operator else "virt-handler"
        devices.append(replace(function, selector=profile.type_name, mediated=True, advertiser=advertiser))
    return devices


def permitted_host_devices(stack: Stack) -> dict[str, list[dict[str, Any]]]:
    """KubeVirt's list of what VMs may ask for."""
    entries = {
        (device.mediated, device.selector, device.resource_name, device.advertiser != "virt-handler")
        for pool in stack.pools.values()
        for device in vm_devices(stack, pool)
    }
    permitted: dict[str, list[dict[str, Any]]] = {}
    for mediated, selector, name, external in sorted(entries):
        selects = {"mdevNameSelector": selector} if mediated else {"pciVendorSelector": selector.upper()}
        entry = {**selects, "resourceName": name, "externalResourceProvider": external}
        permitted.setdefault("mediatedDevices" if mediated else "pciHostDevices", []).append(entry)
    return permitted
