"""Parses nvidia-smi's output."""

import re
import textwrap
from dataclasses import dataclass

from ...core.host import Host, failure_of
from ...shared.version_numbers import numbers
from . import facts

_QUERY = ("nvidia-smi", "--query-gpu=pci.bus_id,persistence_mode", "--format=csv,noheader")
# The driver gives the temperature only for a card that works.
_STATE = ("nvidia-smi", "--query-gpu=pci.bus_id,persistence_mode,temperature.gpu", "--format=csv,noheader")
COMPLAINT = re.compile(r"GPU requires reset|GPU is lost|Unknown Error|ERR!")
_ROW = re.compile(r"^([0-9A-Fa-f]+:[0-9A-Fa-f:.]+), *(.*?)\s*$", re.MULTILINE)
# Without persistence mode, each call starts every GPU anew.
PATIENCE = 180


@dataclass(frozen=True)
class Gpu:
    address: str
    """As sysfs spells it."""
    persistent: bool


@dataclass(frozen=True)
class Reading:
    cards: dict[str, str | None]
    """For each card's address, the error that nvidia-smi shows in place of a value, or None."""
    failure: str | None


@dataclass(frozen=True)
class Registration:
    """A GPU's standing with the NVLink fabric. Cards before Hopper give `N/A`."""

    address: str
    state: str
    status: str

    @property
    def settled(self) -> bool:
        return self.state == "N/A" or (self.state == "Completed" and self.status in ("Success", "N/A"))


def sysfs_address(bus_id: str) -> str:
    domain, _, rest = bus_id.lower().partition(":")
    return f"{int(domain, 16):04x}:{rest}"


def parse_gpus(text: str) -> list[Gpu]:
    return [Gpu(sysfs_address(bus_id), mode == "Enabled") for bus_id, mode in _ROW.findall(text)]


def parse_registrations(report: str) -> list[Registration]:
    """The `Fabric` block of each GPU in `nvidia-smi -q`."""
    parts = re.split(r"^GPU ([0-9A-Fa-f]+:\S+) *$", report, flags=re.MULTILINE)
    registrations = []
    for bus_id, text in zip(parts[1::2], parts[2::2], strict=True):
        block = re.search(r"^( +)Fabric *\n((?:\1 +.*\n?)*)", text, re.MULTILINE)
        # Only the block's own lines: later drivers nest more under it.
        lines = textwrap.dedent(block[2]) if block else ""
        fields = dict(re.findall(r"^(State|Status) *: (.*?) *$", lines, re.MULTILINE))
        registrations.append(
            Registration(sysfs_address(bus_id), fields.get("State", "N/A"), fields.get("Status", "N/A"))
        )
    return registrations


def gpus(host: Host) -> list[Gpu]:
    result = host.attempt(*_QUERY, timeout=PATIENCE)
    if result.returncode != 0:
        raise failure_of(result)
    return parse_gpus(result.stdout)


def read_cards(host: Host, patience: float) -> Reading:
    """With one bad card, nvidia-smi fails and may still list the others."""
    result = host.attempt(*_STATE, timeout=patience)
    rows = {sysfs_address(bus_id): COMPLAINT.search(rest) for bus_id, rest in _ROW.findall(result.stdout)}
    words = (result.stdout + result.stderr).strip().partition("\n")[0][:200] or f"status {result.returncode}"
    cards = {address: f'"{found[0]}"' if found else None for address, found in rows.items()}
    return Reading(cards, words if result.returncode else None)


def registrations(host: Host) -> list[Registration]:
    return parse_registrations(host.run("nvidia-smi", "-q", timeout=PATIENCE))


def works(host: Host) -> bool:
    # The module is looked for first, because nvidia-smi would load it.
    return bool(facts.loaded(host)) and host.attempt(*_QUERY, timeout=PATIENCE).returncode == 0


def mismatched_library(host: Host) -> str | None:
    """The library's version, if it refuses the loaded module."""
    result = host.attempt(*_QUERY, timeout=PATIENCE)
    output = result.stdout + result.stderr
    if "Driver/library version mismatch" not in output:
        return None
    files = [file.name for file in host.path("/usr/lib").glob("*-linux-gnu/libnvidia-ml.so.*.*")]
    versions = [name.removeprefix("libnvidia-ml.so.") for name in files]
    versions = versions or re.findall(r"NVML library version: ([\d.]+)", output)
    return max(versions, key=numbers, default="of another version")
