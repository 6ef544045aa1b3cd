"""The hosts' health as rows and lines."""

import time
from collections.abc import Iterator, Mapping

from ..agent.contract.health import HEALTHY, DeviceHealth, NodeHealth

HEAD = ("NODE", "STAGE", "DEVICE", "MODEL", "SERIAL", "FAULT")
_LAST_EVENTS = 15


def rows(name: str, health: NodeHealth) -> Iterator[list[str]]:
    stage = health["stage"] if health["watched"] else "not watched"
    for device in health["devices"]:
        cells = (device["device"] or "host", device["model"], device["serial"], _faults(device))
        yield [name, stage, *(cell or "-" for cell in cells)]
    if not health["devices"]:
        yield [name, stage, "-", "-", "-", "no device has been read yet"]


def _faults(device: DeviceHealth) -> str:
    return "; ".join(f"{fault['verdict']}: {fault['meaning']}" for fault in device["faults"])


def next_steps(hosts: Mapping[str, NodeHealth]) -> Iterator[str]:
    for name, health in hosts.items():
        if health["nextStep"]:
            stage = (
                "" if health["stage"] == HEALTHY else f" ({health['stage']} since {_time(health['since'])})"
            )
            yield f"{name}{stage}: {health['nextStep']}"


def details(health: NodeHealth) -> Iterator[str]:
    for device in health["devices"]:
        for fault in device["faults"]:
            seen = fault["detail"] or fault["meaning"]
            yield f"{device['device'] or 'host'}, since {_time(fault['since'])}: {seen}"
        for meaning, count in device["harmless"].items():
            yield f"{device['device']}, harmless, {count} since the boot: {meaning}"
    if health["history"]:
        yield "History:"
        yield from (f"  {_time(when)}  {event}" for when, event in health["history"][-_LAST_EVENTS:])


def _time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(seconds))
