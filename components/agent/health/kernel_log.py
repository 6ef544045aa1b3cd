"""Reads XIDs, SXIDs and PCIe errors from the kernel's log.

Each record of /dev/kmsg has a number that only grows during a boot. The watcher saves that number together
with what it concluded, so a restart neither loses a message nor counts one twice.
"""

import itertools
import os
import re
from collections.abc import Iterator

from ..core.host import Host
from .signals import FATAL_SXIDS, Sighting

_LARGEST_RECORD = 8192
_MOST_READS = 5000
_RECORD = re.compile(r"\d+,(\d{1,20}),\d+,[^;]*;(.*)")
_SLOT = r"([0-9a-fA-F]{4,8}):([0-9a-fA-F]{2}:[0-9a-fA-F]{2})(?:\.([0-7]))?"
# The patterns match from the start, because a message ends with the name that a team gave its process.
_XID = re.compile(rf"NVRM: Xid \((?:PCI:)?{_SLOT}[^)]*\): (\d{{1,5}}),")
_SXID = re.compile(rf"(?:nvidia-nvswitch\d+: )?SXid \(PCI:{_SLOT}\): (\d{{1,6}}), *(Fatal|Non-fatal)?")
_LOST = re.compile(rf"NVRM: (?:The NVIDIA )?GPU (?:at )?{_SLOT}.*fallen off the bus")
_PCIE = re.compile(rf"[\w-]+ {_SLOT}: (?:AER: )?PCIe Bus Error: severity=Uncorrect\w+ \(Fatal\)")
_RECOVERY, _NVLINK_EVENTS = 154, range(144, 151)


class KernelLog:
    def __init__(self, host: Host) -> None:
        self._file = os.open(host.path("/dev/kmsg"), os.O_RDONLY | os.O_NONBLOCK)
        self._rest = b""

    def read(self, to_its_end: bool = False) -> Iterator[tuple[int, str]]:
        """The next messages with their numbers. It pauses in a flood, so that other work gets its turn."""
        for _ in itertools.count() if to_its_end else range(_MOST_READS):
            try:
                chunk = os.read(self._file, _LARGEST_RECORD)
            except BrokenPipeError:  # The kernel has overwritten messages, and goes on with its oldest.
                continue
            except BlockingIOError:
                chunk = b""
            if not chunk:
                return
            *lines, self._rest = (self._rest + chunk).split(b"\n")
            for line in lines:
                if record := _RECORD.match(line.decode(errors="replace")):
                    yield int(record[1]), record[2]


def sighting_in(message: str) -> Sighting | None:
    if found := _XID.match(message):
        number, rest = int(found[4]), message[found.end() :]
        if number == _RECOVERY and rest.rstrip().endswith("(None)"):
            return None
        is_notice = number in _NVLINK_EVENTS and " Nonfatal " in rest
        return Sighting("nvlink-notice" if is_notice else f"xid-{number}", _address(found), message)
    if found := _SXID.match(message):
        if found[5] == "Fatal" or (found[5] and int(found[4]) in FATAL_SXIDS):
            return Sighting("switch-failed", _address(found), message)
        if found[5]:
            return Sighting("switch-notice", _address(found), message)
        # Further lines of the same error have no verdict of their own.
        return Sighting("switch-failed", _address(found), message) if int(found[4]) in FATAL_SXIDS else None
    if found := _LOST.match(message):
        return Sighting("lost", _address(found), message)
    if found := _PCIE.match(message):
        return Sighting("pcie-failed", _address(found), message)
    return None


def _address(found: re.Match[str]) -> str:
    """An XID names its card without the function."""
    return f"{int(found[1], 16):04x}:{found[2].lower()}.{found[3] or 0}"
