"""Which PCI devices the host itself cannot do without."""

import errno
import json
import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from ...host import Host
from ...pci import PciDevice

# With native multipath, a controller holds a hidden nvme0c0n1, and the disk nvme0n1 lies elsewhere.
_NVME_DISK = re.compile(r"(nvme\d+)(?:c\d+)?(n\d+)")


class HostNeeds:
    """Looks from a device down to its interfaces and disks, so that no layer above them can hide one."""

    def __init__(self, host: Host, node_address: str) -> None:
        self._host = host
        self._node_address = node_address
        self._reasons: dict[str, str | None] = {}

    def reason(self, device: PciDevice) -> str | None:
        """What the host uses a device for, or None if it is free."""
        if device.address not in self._reasons:
            folder = self._host.path(device.folder)
            # Virtual functions vanish when their card loses its driver.
            uses = (use for part in (folder, *folder.glob("virtfn*")) for use in self._uses(part))
            self._reasons[device.address] = next(uses, None)
        return self._reasons[device.address]

    @property
    def network_is_up(self) -> bool:
        """Until it is, the uplink looks like any idle adapter."""
        return any(self._node_address in _addresses(link) for link in self._links)

    def _uses(self, folder: Path) -> Iterator[str]:
        for parent, children, _ in os.walk(folder):
            kind = os.path.basename(parent)
            for name in sorted(children):
                if kind == "net" and name in self._interfaces:
                    yield f"its interface {name} {self._interfaces[name]}"
                elif kind == "block" or _NVME_DISK.fullmatch(name):
                    yield from self._disk_uses(Path(parent, name))
            if kind in ("net", "infiniband"):
                children.clear()

    def _ip(self, *arguments: str) -> list[dict[str, Any]]:
        return list(json.loads(self._host.run("ip", "-j", *arguments).strip() or "[]"))

    @cached_property
    def _links(self) -> list[dict[str, Any]]:
        return self._ip("address", "show")

    @cached_property
    def _interfaces(self) -> dict[str, str]:
        """The interfaces that are at work, each with its job. Later entries say more."""
        jobs = {link["link"]: f"carries {link['ifname']}" for link in self._links if link.get("link")}
        jobs |= {link["ifname"]: f"is part of {link['master']}" for link in self._links if link.get("master")}
        # Routed fabrics put the node's address on `lo`, and give the uplinks only routes.
        for route in self._ip("route", "show", "table", "all"):
            for hop in route.get("nexthops", [route]):
                if "dev" in hop and (route.get("dst") == "default" or "gateway" in hop or "via" in hop):
                    jobs[hop["dev"]] = f"has the route to {route.get('dst')}"
        for link in self._links:
            addresses = _addresses(link)
            if self._node_address in addresses:
                jobs[link["ifname"]] = f"is the uplink, with the node's address {self._node_address}"
            elif addresses:
                jobs[link["ifname"]] = f"has the address {addresses[0]}"
        return jobs

    @cached_property
    def _mounts(self) -> list[tuple[str, str, str]]:
        """Device number, mount point and source."""
        table = self._host.read("/proc/self/mountinfo") or ""
        return re.findall(r"^\S+ \S+ (\S+) \S+ (\S+) .*? - \S+ (\S+)", table, re.MULTILINE)

    def _disk_uses(self, disk: Path) -> Iterator[str]:
        name = _NVME_DISK.sub(r"\1\2", disk.name)
        if not any(point == "/" and source.startswith("/dev/") for _, point, source in self._mounts):
            yield f"its disk {name} may be the root disk, as the root file system names no device"
        if name != disk.name:
            disk = self._host.path(f"/sys/class/block/{name}")
        swaps = (self._host.read("/proc/swaps") or "").split()
        parts = [part for part in (disk, *sorted(disk.glob(f"{name}*"))) if (part / "dev").is_file()]
        for part in parts:
            own_number = (part / "dev").read_text().strip()
            for number, point, source in self._mounts:
                if number == own_number or source == f"/dev/{part.name}":
                    yield f"its disk {name} " + ("is the root disk" if point == "/" else f"holds {point}")
            if f"/dev/{part.name}" in swaps:
                yield f"its disk {name} holds swap"
            for holder in part.glob("holders/*"):
                yield f"its disk {name} is part of {holder.name}"
        if self._is_claimed(name):
            yield f"its disk {name} is in use"

    def _is_claimed(self, disk: str) -> bool:
        """The kernel refuses an exclusive open of a disk that ZFS or btrfs holds, which no table shows."""
        try:
            os.close(os.open(self._host.path(f"/dev/{disk}"), os.O_RDONLY | os.O_EXCL | os.O_NONBLOCK))
        except OSError as error:
            return error.errno == errno.EBUSY
        return False


def _addresses(link: dict[str, Any]) -> list[str]:
    return [entry["local"] for entry in link.get("addr_info", []) if entry.get("scope") == "global"]
