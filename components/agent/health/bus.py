"""Whether the pool's devices are on the PCI bus and have their driver. This is all that a VM node can see."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ..contract.host_spec import HostSpec
from ..core.host import Host
from ..steps.nvidia import facts
from ..system import pci
from .ledger import Ledger
from .signals import Sighting

NVIDIA, VFIO = "nvidia", "vfio-pci"
# A VM that starts or stops resets its devices, and they do not answer meanwhile.
_LONGEST_RESET = 30


@dataclass(frozen=True)
class Group:
    id: str
    count: int
    driver: str
    addresses: Sequence[str] = ()


def groups_of(spec: HostSpec) -> list[Group]:
    wanted = [(entry, VFIO) for entry in spec["vfio"]["devices"]] if "vfio" in spec else []
    wanted += [(section["cards"], NVIDIA)] if (section := spec.get("vgpu")) else []
    groups = [Group(each["id"], each["count"], driver, each.get("addresses", ())) for each, driver in wanted]
    if "nvidiaCards" in spec:
        groups.append(Group(spec["nvidiaCards"]["device"], spec["nvidiaCards"]["count"], NVIDIA))
    return groups


def look(host: Host, spec: HostSpec, ledger: Ledger) -> Iterator[Sighting]:
    groups = groups_of(spec)
    ids = {group.id for group in groups}
    ledger.devices = {address: pci_id for address, pci_id in ledger.devices.items() if pci_id in ids}
    for group in groups:
        yield from _look_at(host, group, ledger)


def _look_at(host: Host, group: Group, ledger: Ledger) -> Iterator[Sighting]:
    known = [address for address, pci_id in ledger.devices.items() if pci_id == group.id]
    # A server has hundreds of PCI devices, so the whole bus is read only if the known ones are not enough.
    found = _members(group, (pci.device(host, address) for address in known))
    if len(working := _working(host, group, found)) != group.count:
        found = _members(group, pci.devices(host))
        working = _working(host, group, found)
    lasting = _LONGEST_RESET if group.driver == VFIO else 0
    if group.driver == VFIO:
        yield from _narrow_links(host, working)
    if len(working) >= group.count:
        others = {address: pci_id for address, pci_id in ledger.devices.items() if pci_id != group.id}
        ledger.devices = others | {device.address: group.id for device in working}
        return
    answering = [device for device in found if pci.answers(host, device)]
    if len(answering) < group.count:
        lost = {*known, *(device.address for device in found)} - {device.address for device in answering}
        for address in sorted(lost) or [""]:
            yield Sighting(
                "off-bus", address, f"{len(answering)} of {group.count} {group.id} answer", lasting
            )
    if group.driver == NVIDIA and not facts.loaded(host):
        yield Sighting("no-driver")
        return
    for device in answering:
        if device not in working and (device.address in known or not known):
            yield Sighting("left-driver", device.address, f"it has {device.driver or 'none'}", lasting)


def _members(group: Group, devices: Iterable[pci.PciDevice | None]) -> list[pci.PciDevice]:
    return [
        device
        for device in devices
        if device and device.id == group.id and not (device.parent and device.vendor == pci.NVIDIA)
        if not group.addresses or device.address in group.addresses
    ]


def _working(host: Host, group: Group, devices: Sequence[pci.PciDevice]) -> list[pci.PciDevice]:
    return [device for device in devices if device.driver == group.driver and pci.answers(host, device)]


def _narrow_links(host: Host, devices: Sequence[pci.PciDevice]) -> Iterator[Sighting]:
    """A link can be no wider than the slot, and a device that sleeps may narrow it."""
    for device in devices:
        names = ("current_link_width", "max_link_width", "../max_link_width", "power_state")
        current, own, slot, power = (pci.attribute(host, device, name) for name in names)
        if power == "D0" and all(width.isdecimal() for width in (current, own, slot)):
            widest = min(int(own), int(slot))
            if 0 < int(current) < widest <= 32:
                yield Sighting("narrow-link", device.address, f"x{current} of x{widest}")
