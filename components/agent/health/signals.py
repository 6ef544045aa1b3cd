"""What each sign of trouble means, and what cures it."""

from dataclasses import dataclass, replace
from typing import Literal

Verdict = Literal["fatal", "degraded", "harmless"]
"""A fatal fault quarantines the node, a degraded one is reported, and a harmless one is only counted."""
Cure = Literal["reboot", "service", "time"]
_DAY = 24 * 3600


@dataclass(frozen=True)
class Signal:
    meaning: str
    verdict: Verdict
    cure: Cure = "reboot"
    lasting: float = 0
    """How many seconds a state must last before it counts."""
    normal_at_start: bool = False
    """Whether a healthy host shows this while its driver or its fabric is starting."""
    quiet_seconds: float = 600
    """With the cure `time`: how long the sign must stay away before the fault ends."""


@dataclass(frozen=True)
class Sighting:
    signal: str
    device: str = ""
    """A PCI address, a port such as `mlx5_0/1`, or nothing where the host as a whole is meant."""
    detail: str = ""
    lasting: float = 0
    """Where this device needs more patience than the signal's own."""

    @property
    def key(self) -> str:
        return f"{self.signal} {self.device}"

    def __str__(self) -> str:
        return in_words(self.signal, self.device) + (f" ({self.detail})" if self.detail else "")


def _fatal_once_started(meaning: str, cure: Cure = "reboot") -> Signal:
    return Signal(meaning, "fatal", cure, lasting=3, normal_at_start=True)


def _degraded(meaning: str, lasting: float = 0, quiet_seconds: float = 600) -> Signal:
    return Signal(meaning, "degraded", "time", lasting, quiet_seconds=quiet_seconds)


def _each(signal: Signal, *numbers: int | range) -> dict[int, Signal]:
    return {n: signal for entry in numbers for n in (entry if isinstance(entry, range) else [entry])}


# These follow the immediate actions in NVIDIA's catalog of XIDs.
XIDS: dict[int, Signal] = {
    **_each(
        Signal("an application's error", "harmless"),
        *(8, 11, 13, 25, 31, 32, range(39, 42), 60, range(68, 73), range(75, 78), 80, range(82, 87), 88, 89),
        *(range(96, 106), range(126, 136), 139, 151),
    ),
    **_each(
        Signal("a notice", "harmless"),
        *(37, 38, 43, 44, 45, 63, 66, 67, 92, 93, 106, 107, 121, 137, 141, 152, 153, 157, 160, 161),
    ),
    **_each(Signal("the card needs a reset", "fatal"), 46, 62, 109, 110, 136, 140, 143, 155, 156, 158),
    **_each(Signal("the card's firmware failed", "fatal"), 119, 120),
    **_each(Signal("an NVLink failed", "fatal"), 74, range(144, 151)),
    48: Signal("an uncorrectable memory error", "fatal"),
    54: Signal("the card lacks auxiliary power", "fatal", "service"),
    64: Signal("a bad memory row could not be replaced", "fatal"),
    78: Signal("the vGPU software does not match", "fatal", "service"),
    79: Signal("the card fell off the bus", "fatal"),
    94: Signal("a memory error that was contained in one application", "harmless"),
    95: Signal("a memory error that was not contained", "fatal"),
    142: Signal("the video encoder failed", "fatal", "service"),
    154: Signal("the driver asks for a reset or a reboot", "fatal"),
    159: _degraded("an error in unified memory", quiet_seconds=_DAY),
}
UNKNOWN_XID = _degraded("gpucluster does not know this number", quiet_seconds=_DAY)
FATAL_SXIDS = {10003, 12020, 22003, 22011, *range(23001, 23018)}

SIGNALS: dict[str, Signal] = {
    # From the kernel log.
    "switch-failed": Signal("an NVSwitch reported a fatal error", "fatal"),
    "switch-notice": Signal("an NVSwitch reported an error that is not fatal", "harmless"),
    "nvlink-notice": Signal("an NVLink reported an error that is not fatal", "harmless"),
    "pcie-failed": Signal("the device had a fatal PCIe error", "fatal"),
    "lost": Signal("the driver lost the card, as it fell off the bus", "fatal"),
    # From sysfs.
    "off-bus": Signal("the device is gone from the PCI bus", "fatal", lasting=3),
    "left-driver": _fatal_once_started("the device has left its driver"),
    "no-driver": Signal("NVIDIA's driver is not loaded", "degraded", "time", 0, True, quiet_seconds=0),
    "narrow-link": _degraded("the PCIe link has fewer lanes than it should", lasting=30),
    # From nvidia-smi.
    "smi-hung": Signal("nvidia-smi hangs", "fatal"),
    "smi-failed": _fatal_once_started("nvidia-smi cannot read the card"),
    "smi-unusable": _degraded("nvidia-smi does not match the driver, so the cards are not read", 30, 0),
    "needs-reset": Signal("the card asks for a reset", "fatal"),
    "ecc": Signal("the card had an uncorrectable memory error", "fatal"),
    "remap-failed": Signal("a bad memory row could not be replaced", "fatal", "service"),
    "remap-pending": _degraded("a bad memory row will be replaced at the next reboot", quiet_seconds=0),
    "slowdown": _degraded("the hardware slows the card down, for heat or power", lasting=30),
    "nvlink-down": _fatal_once_started("NVLinks of the card are down"),
    "fabric": _fatal_once_started("the NVLink fabric is not working"),
    # From the RDMA ports.
    "port-down": _fatal_once_started("the port is down", "time"),
    "port-gone": replace(_fatal_once_started("the port's adapter is gone"), lasting=6),
    "port-failing": Signal("the port loses its link or damages data", "fatal", "time"),
    "port-noisy": _degraded("the port has many errors"),
    # From tests.
    "test-failed": Signal("the node failed its test", "fatal", "service"),
}


def signal_named(name: str) -> Signal:
    """An XID's name is `xid-` and its number."""
    if number := xid_of(name):
        return XIDS.get(number, UNKNOWN_XID)
    return SIGNALS.get(name) or _degraded(name, quiet_seconds=0)  # Another release may have recorded it.


def xid_of(name: str) -> int | None:
    return int(name.removeprefix("xid-")) if name.startswith("xid-") else None


def in_words(name: str, device: str) -> str:
    number = xid_of(name)
    meaning = f"XID {number}, {signal_named(name).meaning}" if number else signal_named(name).meaning
    return f"{device}: {meaning}" if device else meaning
