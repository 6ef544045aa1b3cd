"""Reboots a host once for all the steps that need it. A new boot id proves that the reboot happened."""

import time
from collections.abc import Sequence
from typing import NoReturn

from .errors import Rebooting, Refusal
from .host import Host
from .record import Record
from .step import Reboot

_LONGEST_SHUTDOWN = 600
_OWED = "/run/gpucluster/reboot-owed"


def owe_reboot(host: Host, section: str) -> None:
    """Record that a reboot is needed where the host's state does not show it. A reboot clears the record."""
    host.write(f"{_OWED}/{section}", "")


def owes_reboot(host: Host, section: str) -> bool:
    return host.exists(f"{_OWED}/{section}")


def forgive_reboot(host: Host, section: str) -> None:
    host.remove(f"{_OWED}/{section}")


def is_going_down(host: Host, record: Record) -> bool:
    asked = record.reboot
    return asked.get("bootId") == host.boot_id() and time.time() - asked["at"] < _LONGEST_SHUTDOWN


def stop_if_going_down(host: Host, record: Record) -> None:
    """A retry can connect before the host has gone down."""
    if is_going_down(host, record):
        raise Rebooting("waiting for the host to go down")


def reboot(host: Host, record: Record, wishes: Sequence[Reboot], allowed: bool) -> NoReturn:
    has_rebooted = record.reboot.get("bootId") not in (None, host.boot_id())
    tried = record.reboot["reasons"] if has_rebooted else []
    uncured = [wish.if_repeated for wish in wishes if wish.reason in tried]
    if uncured:
        record.reboot = {}
        record.save(host)
        raise Refusal("\n".join(uncured))
    reasons = [wish.reason for wish in wishes]
    if not allowed:
        raise Refusal(
            f"the host needs a reboot ({'; '.join(reasons)}), and `maintenance.reboot` is false. "
            "Reboot it yourself and run again, or allow reboots."
        )
    begin_reboot(host, record, tried + reasons)
    raise Rebooting(f"rebooting: {'; '.join(reasons)}")


def begin_reboot(host: Host, record: Record, reasons: Sequence[str]) -> None:
    # The delay lets the agent's exit status reach Pulumi before the connection drops.
    host.run("systemd-run", "--on-active=2", "--timer-property=AccuracySec=100ms", "systemctl", "reboot")
    record.reboot = {"bootId": host.boot_id(), "at": time.time(), "reasons": list(reasons)}
    record.save(host)
