"""Hardware files, and the still picture of a host's /sys that tests make from one."""

import json
import os
import re
from pathlib import Path
from typing import Any

from ..errors import LabError
from .host.devices import Device
from .host.kernel import Kernel
from .host.tree import Symlink, tree

MACHINES = Path(__file__).with_name("machines")
FIELDS = {
    "address": (r"[0-9a-f]{4,5}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]", "0000:17:00.0"),
    "class": (r"[0-9a-f]{4}", "0302"),
    "id": (r"(?i)[0-9a-f]{4}:[0-9a-f]{4}", "10de:2330"),
}


def hardware_names() -> list[str]:
    return sorted(file.stem for file in MACHINES.glob("*.json"))


def read_hardware(hardware: str | Path | None) -> list[dict[str, Any]]:
    """The checked device entries of one of the lab's machines, or of the file at a path."""
    if hardware is None:
        return []
    path = MACHINES / f"{hardware}.json" if hardware in hardware_names() else Path(hardware)
    try:
        listing = json.loads(path.read_text())
    except OSError as error:
        known = ", ".join(hardware_names())
        raise LabError(f"hardware {hardware}: {error.strerror}. Give a file, or one of {known}.") from None
    except ValueError as error:
        raise LabError(f"{path} is not JSON: {error}.") from None
    entries = listing.get("devices") if isinstance(listing, dict) else None
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise LabError(f'{path} needs a list of objects under "devices", as in {MACHINES}.')
    for index, entry in enumerate(entries):
        place = f"{path}: devices[{index}]"
        for key, (pattern, example) in FIELDS.items():
            if not isinstance(entry.get(key), str) or not re.fullmatch(pattern, entry[key]):
                raise LabError(f'{place}.{key} is {entry.get(key)!r}. Write it like "{example}".')
        if not isinstance(entry.get("iommuGroup"), int | None):
            raise LabError(f"{place}.iommuGroup is {entry['iommuGroup']!r}. Give a number, or null.")
        if entry.get("backs") not in (None, "uplink", "root-disk"):
            raise LabError(f'{place}.backs is {entry["backs"]!r}. Use "uplink" or "root-disk".')
        if any(earlier["address"] == entry["address"] for earlier in entries[:index]):
            raise LabError(f"{place} repeats the address {entry['address']}. Give each device its own.")
    return entries


def boot(hardware: str | Path | None, uplink: str = "eth0") -> Kernel:
    """A kernel with the stock drivers bound, and no driver for NVIDIA's devices."""
    return Kernel(map(Device.listed, read_hardware(hardware)), uplink)


def write_tree(root: Path, hardware: Kernel | str | Path | None) -> None:
    """Write sys/, proc/driver/ and dev/ under `root`, as plain files that do not react to writes."""
    kernel = hardware if isinstance(hardware, Kernel) else boot(hardware)
    for name, content in tree(kernel).items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.mkdir(exist_ok=True)
        elif isinstance(content, Symlink):
            path.symlink_to(content.target)
        else:
            path.write_text(content, errors="surrogateescape")
    devices = root / "sys/bus/pci/devices"
    for interface in devices.glob("*/net/*"):
        _link(root / "sys/class/net" / interface.name, interface)
    for number in devices.glob("*/*/**/dev"):
        _link(root / "sys/class/block" / number.parent.name, number.parent)
        _link(root / "sys/dev/block" / number.read_text().strip(), number.parent)


def _link(link: Path, target: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(os.path.relpath(target, link.parent))
