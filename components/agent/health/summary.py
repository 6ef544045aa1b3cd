"""The ledger as the commands show it."""

import time

from ..contract.health import (
    HEALTHY,
    NEEDS_SERVICE,
    WATCHER_UNIT,
    DeviceHealth,
    FaultInWords,
    NodeHealth,
)
from ..core.host import Host
from ..core.record import load_record
from ..core.session import is_busy
from . import wishes
from .ledger import Fault, Ledger, load_ledger
from .signals import in_words, signal_named
from .watcher import PULSE

_LONGEST_SILENCE = 300


def of_host(host: Host, name: str) -> NodeHealth:
    ledger = load_ledger(host)
    is_watched = host.exists(PULSE) and time.time() - host.path(PULSE).stat().st_mtime < _LONGEST_SILENCE
    is_watched = is_watched and host.succeeds("systemctl", "is-active", "--quiet", WATCHER_UNIT)
    names = dict.fromkeys(
        [*sorted(ledger.devices), *ledger.ports, *(fault.device for fault in ledger.faults)]
    )
    step = _next_step(ledger, name, wishes.owes_a_turn(host))
    if not is_watched:
        step = f"Its watcher is not running. See `journalctl -u {WATCHER_UNIT}`."
    elif not ledger.is_out and load_record(host).is_being_changed and not is_busy(host):
        is_watched, step = False, "It is not watched until its change is finished. Run `pulumi up`."
    return {
        "stage": ledger.stage,
        "since": ledger.since,
        "watched": is_watched,
        "nextStep": step,
        "devices": [_device(ledger, device) for device in names],
        "history": ledger.history,
    }


def _device(ledger: Ledger, device: str) -> DeviceHealth:
    card = ledger.cards.get(device, {})
    counts = ((key.partition(" "), count) for key, count in ledger.counts.items())
    return {
        "device": device,
        "model": card.get("name") or ledger.devices.get(device) or ("port" if "/" in device else ""),
        "serial": card.get("serial", ""),
        "uuid": card.get("uuid", ""),
        "faults": [_fault(fault) for fault in ledger.faults if fault.device == device],
        "harmless": {
            in_words(signal, ""): count
            for (signal, _, place), count in counts
            if place == device and signal_named(signal).verdict == "harmless"
        },
    }


def _fault(fault: Fault) -> FaultInWords:
    return {
        "signal": fault.signal,
        "verdict": "accepted" if fault.accepted else fault.kind.verdict,
        "meaning": in_words(fault.signal, ""),
        "detail": fault.detail,
        "since": fault.since,
    }


def _next_step(ledger: Ledger, name: str, is_behind: bool) -> str:
    if ledger.stage == NEEDS_SERVICE:
        return f"Run `gpucluster report {name}`, have the node serviced, and run `gpucluster release {name}`."
    if ledger.stage != HEALTHY:
        return f"It waits for {ledger.waits_for or 'its watcher'}. Then it returns by itself, if it is sound."
    if ledger.fatal:
        return f"It is NOT quarantined, and waits for {ledger.waits_for or 'its watcher'}."
    if is_behind:
        return "A run passed it over during its quarantine. Raise its `generation`, and run `pulumi up`."
    if any(fault.accepted for fault in ledger.faults):
        return f"Someone uncordoned it with its fault. After service, run `gpucluster release {name}`."
    return f"It stays in service. When it is idle, run `gpucluster test {name}`." if ledger.faults else ""
