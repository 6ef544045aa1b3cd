"""What the watcher knows of its host. It lasts through reboots, and only the watcher writes it."""

import json
import time
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from ..contract.health import HEALTHY, NEEDS_SERVICE, QUARANTINED, REPAIRING, TESTING
from ..core.host import HEALTH_DIR, Host
from .signals import Sighting, Signal, in_words, signal_named

PATH = f"{HEALTH_DIR}/ledger.json"
FORMAT = 1
_DAY = 24 * 3600
MOST_REPAIRS, REPAIRS_COUNT_FOR = 2, 30 * _DAY
_MOST_FAULTS, _MOST_COUNTS, _MOST_HISTORY, _LONGEST_DETAIL = 64, 256, 100, 300


@dataclass
class Fault:
    signal: str
    device: str
    detail: str
    since: float
    quiet_since: float | None = None
    """When its sign was last seen. None while it shows."""
    accepted: bool = False
    """A person has uncordoned the node in spite of this fault."""

    @property
    def kind(self) -> Signal:
        return signal_named(self.signal)

    @property
    def key(self) -> str:
        return Sighting(self.signal, self.device).key

    def __str__(self) -> str:
        """Without the detail, which may name another team's process."""
        return in_words(self.signal, self.device)


@dataclass
class Ledger:
    stage: str = HEALTHY
    since: float = 0
    waits_for: str = ""
    faults: list[Fault] = field(default_factory=list)
    causes: list[str] = field(default_factory=list)
    """The devices that the present quarantine is for."""
    repairs: list[tuple[float, str]] = field(default_factory=list)
    """When each device was repaired."""
    history: list[tuple[float, str]] = field(default_factory=list)
    told: str = ""
    """What the last Events said."""

    boot: str = ""
    cursor: int | None = None
    """The number of the last kernel message that was counted. None before the watcher's first start."""
    counts: dict[str, int] = field(default_factory=dict)
    """How often each kernel message came since the boot."""
    started: list[str] = field(default_factory=list)
    """The sources that have looked healthy since the boot, or since the driver was loaded."""

    devices: dict[str, str] = field(default_factory=dict)
    """The PCI id at each address, when all devices were last present."""
    cards: dict[str, dict[str, str]] = field(default_factory=dict)
    """Each card's name, serial number and UUID, which a card that has failed no longer tells."""
    nvlinks: dict[str, int] = field(default_factory=dict)
    """The most NVLinks that each card has had up, by its UUID."""
    ports: list[str] = field(default_factory=list)
    """The ports that have been up. The others were never cabled."""

    @property
    def is_out(self) -> bool:
        return self.stage != HEALTHY

    @property
    def fatal(self) -> list[Fault]:
        return [fault for fault in self.faults if fault.kind.verdict == "fatal" and not fault.accepted]

    def enter(self, stage: str, why: str = "") -> None:
        if stage == TESTING and self.stage in (QUARANTINED, REPAIRING):
            self.repairs += [(time.time(), device) for device in self.causes]
        if stage in (TESTING, HEALTHY):
            self.causes = []
        self.stage, self.since, self.waits_for = stage, time.time(), ""
        self.remember(f"{stage}: {why}" if why else stage)

    def remember(self, event: str) -> None:
        self.history = [*self.history, (time.time(), event)][-_MOST_HISTORY:]

    def count(self, sighting: Sighting) -> None:
        if sighting.key in self.counts or len(self.counts) < _MOST_COUNTS:
            self.counts[sighting.key] = self.counts.get(sighting.key, 0) + 1

    def record(self, sighting: Sighting, is_over: bool = False) -> None:
        """`is_over` is for what happens in a moment, as against a state."""
        verdict, quiet_since = signal_named(sighting.signal).verdict, time.time() if is_over else None
        if known := next((fault for fault in self.faults if fault.key == sighting.key), None):
            known.quiet_since = quiet_since
        elif verdict == "fatal" or (verdict == "degraded" and len(self.faults) < _MOST_FAULTS):
            detail = sighting.detail[:_LONGEST_DETAIL]
            self.faults.append(Fault(sighting.signal, sighting.device, detail, time.time(), quiet_since))
            self.remember(f"{self.faults[-1]}" + (f" ({detail})" if detail else ""))

    def forget_what_has_passed(self) -> None:
        def has_passed(fault: Fault) -> bool:
            if fault.kind.cure != "time" or fault.quiet_since is None:
                return False
            return time.time() - fault.quiet_since >= fault.kind.quiet_seconds

        self.faults = [fault for fault in self.faults if not has_passed(fault)]
        self.repairs = [entry for entry in self.repairs if time.time() - entry[0] < REPAIRS_COUNT_FOR]

    def why_only_a_person_can_help(self) -> str | None:
        for fault in self.fatal:
            if fault.kind.cure == "service":
                return "no reboot cures this"
            # A port also goes down when its switch is serviced, so only its flaps of one day count.
            since = time.time() - (_DAY if fault.kind.cure == "time" else REPAIRS_COUNT_FOR)
            if sum(device == fault.device and when > since for when, device in self.repairs) >= MOST_REPAIRS:
                return f"the fault came back after {MOST_REPAIRS} repairs"
        return None

    def begin_boot(self, boot: str) -> None:
        """Any reboot counts as the repair, also one that a person or a power cut caused."""
        if boot == self.boot:
            return
        self.boot, self.counts, self.started = boot, {}, []
        self.cursor = None if self.cursor is None else -1
        if self.stage != NEEDS_SERVICE:
            self.faults = [fault for fault in self.faults if fault.kind.cure == "service"]
        if self.stage in (QUARANTINED, REPAIRING, TESTING):
            self.enter(TESTING, "the host has rebooted")

    def as_text(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=1) + "\n"

    def save(self, host: Host) -> None:
        if host.read(PATH) != (text := self.as_text()):
            host.write(PATH, text, 0o600)


def load_ledger(host: Host) -> Ledger:
    """A damaged file gives a node that needs service, since it may have said so."""
    if (text := host.read(PATH)) is None:
        return Ledger()
    try:
        stored = json.loads(text)
        faults = [Fault(**_known(Fault, entry)) for entry in stored.pop("faults")]
        return Ledger(**_known(Ledger, stored), faults=faults)
    except (ValueError, TypeError, KeyError, AttributeError):
        ledger = Ledger()
        ledger.record(Sighting("test-failed", detail=f"{PATH} was damaged, so earlier faults are not known"))
        return ledger


def _known(kind: type, stored: dict[str, Any]) -> dict[str, Any]:
    return {entry.name: stored[entry.name] for entry in fields(kind) if entry.name in stored}
