"""What nvidia-smi says about the cards that NVIDIA's driver holds."""

import csv
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from ..contract.host_spec import HostSpec
from ..core.host import TIMED_OUT, Host
from ..steps.nvidia import fabric, facts, smi
from ..steps.nvidia.switches import is_switched
from ..system import operating_system
from .bus import NVIDIA, groups_of
from .ledger import Ledger
from .signals import Sighting

_DRIVER_CONTAINER = "/run/nvidia/driver"
_REMAPS = ("remapped_rows.pending", "remapped_rows.failure")
FIELDS = (
    *("pci.bus_id", "serial", "uuid", "name", "temperature.gpu", "pstate", "mig.mode.current"),
    *("gpu_recovery_action", "ecc.errors.uncorrected.volatile.total", *_REMAPS),
    *("clocks_throttle_reasons.hw_slowdown", "pcie.link.width.current", "pcie.link.width.max"),
    *("fabric.state", "fabric.status"),
)
_UNKNOWN_FIELD = re.compile(r'Field "(.+?)" is not a valid field')
_NOT_ITS_DRIVER = (12, 18)
_YES = ("Yes", "1")
_AT_WORK = ("P0", "P1", "P2")


@dataclass
class Reading:
    cards: dict[str, dict[str, str]] = field(default_factory=dict)
    """Each card's fields, by its address."""
    nvlinks: dict[str, int] = field(default_factory=dict)
    """The links that are up, by the card's UUID."""
    status: int = 0
    complaint: str = ""
    is_switched: bool = False
    lacks_fabric_manager: bool = False


def program(host: Host) -> tuple[str, ...] | None:
    """The command that runs nvidia-smi. None without the module, as nvidia-smi would load it."""
    if not facts.loaded(host):
        return None
    if host.exists(f"{_DRIVER_CONTAINER}/usr/bin/nvidia-smi"):
        return ("chroot", _DRIVER_CONTAINER, "nvidia-smi")
    return ("nvidia-smi",) if host.has_program("nvidia-smi") else None


class Reader:
    def __init__(self, host: Host) -> None:
        self._host, self._fields = host, list(FIELDS)
        self._is_switched: bool | None = None

    def read(self, spec: HostSpec) -> Reading | None:
        """This may take minutes. None where the host has no card to ask."""
        command = program(self._host)
        if not command or not any(group.driver == NVIDIA for group in groups_of(spec)):
            return None
        reading = self._query(command, "--query-gpu", self._fields)
        if reading.cards and not set(_REMAPS) <= set(self._fields):
            rows = self._query(command, "--query-remapped-rows", ["gpu_bus_id", *_REMAPS]).cards
            reading.cards = {address: rows.get(address, {}) | card for address, card in reading.cards.items()}
        if reading.status == 0:
            links = self._host.attempt(*command, "nvlink", "--status", timeout=smi.PATIENCE)
            reading.nvlinks = parse_nvlinks(links.stdout) if links.returncode == 0 else {}
            reading.status = TIMED_OUT if links.returncode == TIMED_OUT else 0
        if self._is_switched is None:
            self._is_switched = is_switched(self._host)
        reading.is_switched = self._is_switched
        if reading.is_switched and "nvidiaFabric" in spec:
            reading.lacks_fabric_manager = not operating_system.is_active(self._host, fabric.UNIT)
        return reading

    def _query(self, command: tuple[str, ...], option: str, fields: list[str]) -> Reading:
        """A field that this driver lacks is dropped from `fields`."""
        while True:
            asked = (f"{option}={','.join(fields)}", "--format=csv,noheader")
            result = self._host.attempt(*command, *asked, timeout=smi.PATIENCE)
            said = result.stdout + result.stderr
            if not ((unknown := _UNKNOWN_FIELD.search(said)) and unknown[1] in fields[1:]):
                complaint = said.strip().partition("\n")[0] if result.returncode else ""
                return Reading(parse_cards(result.stdout, fields), {}, result.returncode, complaint)
            fields.remove(unknown[1])


def parse_cards(text: str, fields: list[str]) -> dict[str, dict[str, str]]:
    """With one bad card, nvidia-smi prints an error between the rows of the others."""
    rows = csv.reader(text.replace("\0", "").splitlines(), skipinitialspace=True, quoting=csv.QUOTE_NONE)
    return {
        smi.sysfs_address(row[0]): dict(zip(fields, map(str.strip, row), strict=True))
        for row in rows
        if len(row) == len(fields) and re.fullmatch(r"[0-9A-Fa-f]+:[0-9A-Fa-f:.]+", row[0])
    }


def parse_nvlinks(text: str) -> dict[str, int]:
    parts = re.split(r"^GPU \d+: .*\(UUID: (\S+)\).*$", text, flags=re.MULTILINE)
    links = (len(re.findall(r"Link \d+: [\d.]+ GB/s", lines)) for lines in parts[2::2])
    return dict(zip(parts[1::2], links, strict=True))


def judge(reading: Reading, spec: HostSpec, ledger: Ledger) -> Iterator[Sighting]:
    if reading.status == TIMED_OUT:
        yield Sighting("smi-hung", detail=reading.complaint)
        return
    if reading.status in _NOT_ITS_DRIVER:
        yield Sighting("smi-unusable", detail=reading.complaint)
        return
    ids = {group.id for group in groups_of(spec) if group.driver == NVIDIA}
    ours = [address for address, pci_id in ledger.devices.items() if pci_id in ids]
    if reading.status and not ours:
        yield Sighting("smi-failed", detail=reading.complaint)
    for address in ours or reading.cards:
        if card := reading.cards.get(address):
            _remember(ledger, address, card)
            yield from _of_card(address, card, ledger)
            yield from _of_nvlinks(address, card, reading, ledger)
        else:
            yield Sighting("smi-failed", address, reading.complaint or "it is not listed")
    if reading.lacks_fabric_manager:
        yield Sighting("fabric", detail="Fabric Manager is not running")


def _remember(ledger: Ledger, address: str, card: Mapping[str, str]) -> None:
    if card.get("uuid", "").startswith("GPU-"):
        told = {key: card[key] for key in ("name", "serial", "uuid") if _is_a_value(card.get(key))}
        before = ledger.cards.get(address, {})
        ledger.cards[address] = before | told if before.get("uuid") == card["uuid"] else told


def _is_a_value(text: str | None) -> bool:
    """In place of a value, nvidia-smi prints `N/A` or an error in square brackets."""
    return bool(text) and text != "N/A" and not str(text).startswith("[")


def _of_card(address: str, card: Mapping[str, str], ledger: Ledger) -> Iterator[Sighting]:
    values = {key: text for key, text in card.items() if _is_a_value(text)}
    if complaint := smi.COMPLAINT.search(card.get("temperature.gpu", "")):
        yield Sighting("needs-reset" if "reset" in complaint[0] else "smi-failed", address, complaint[0])
    elif (action := values.get("gpu_recovery_action", "None")) != "None":
        yield Sighting("needs-reset", address, f"its recovery action is {action}")
    errors = values.get("ecc.errors.uncorrected.volatile.total", "0")
    # The counter also includes the errors that the card contained, each of which came with an XID 94.
    if errors.isdecimal() and int(errors) and Sighting("xid-94", address).key not in ledger.counts:
        yield Sighting("ecc", address, f"{errors} since the driver was loaded")
    if values.get("remapped_rows.failure") in _YES:
        yield Sighting("remap-failed", address)
    elif values.get("remapped_rows.pending") in _YES:
        yield Sighting("remap-pending", address)
    if values.get("clocks_throttle_reasons.hw_slowdown") == "Active":
        yield Sighting("slowdown", address)
    current, widest = (values.get(f"pcie.link.width.{which}", "") for which in ("current", "max"))
    # An idle card may narrow its link to save power.
    is_at_work = values.get("pstate") in _AT_WORK
    if is_at_work and current.isdecimal() and widest.isdecimal() and int(current) < int(widest):
        yield Sighting("narrow-link", address, f"x{current} of x{widest}")
    state, status = (values.get(f"fabric.{which}", "N/A") for which in ("state", "status"))
    if not smi.Registration(address, state, status).settled:
        yield Sighting("fabric", address, f"{state}, {status}")


def _of_nvlinks(
    address: str, card: Mapping[str, str], reading: Reading, ledger: Ledger
) -> Iterator[Sighting]:
    """A card without switches may have links that no bridge connects, so it is compared with its own past."""
    uuid = card.get("uuid", "")
    if uuid not in reading.nvlinks or card.get("mig.mode.current") == "Enabled":  # MIG turns NVLink off.
        return
    up, of_peers = reading.nvlinks[uuid], max(reading.nvlinks.values()) if reading.is_switched else 0
    ledger.nvlinks[uuid] = max(up, ledger.nvlinks.get(uuid, 0))
    if up < (expected := max(ledger.nvlinks[uuid], of_peers)):
        yield Sighting("nvlink-down", address, f"{up} of {expected} are up")
