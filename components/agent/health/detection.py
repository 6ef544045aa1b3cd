"""Reads each source when it is due, and decides which signs are faults."""

import time
from collections.abc import Iterable
from concurrent.futures import Future
from functools import partial

from ..contract.host_spec import HostSpec
from ..core.host import TIMED_OUT, Host
from ..steps.nvidia import facts
from ..system import pci
from . import bus, cards, ports
from .background import in_the_background
from .kernel_log import KernelLog, sighting_in
from .ledger import Ledger
from .signals import Sighting, signal_named

LONGEST_START = 600
_BUS, _CARDS, _PORTS, _COUNTERS, _ADAPTERS = "bus", "cards", "ports", "counters", "adapters"
_PAUSES = {_BUS: 4, _PORTS: 4, _CARDS: 60, _COUNTERS: 20, _ADAPTERS: 600}
_PAUSE_IN_DOUBT, _PAUSE_AFTER_A_HANG = 4, 3600


class Detection:
    def __init__(self, host: Host, ledger: Ledger) -> None:
        self._host, self._ledger = host, ledger
        self._log, self._smi, self._counters = KernelLog(host), cards.Reader(host), ports.Counters(host)
        self._reading: Future[cards.Reading | None] | None = None
        self._folders: dict[str, str] = {}
        self._due: dict[str, float] = {}
        self._shown: dict[str, dict[str, float]] = {}
        """Since when each source has shown each sign."""
        self._start, self._driver = time.monotonic(), facts.loaded(host)
        for fault in ledger.faults:
            # It may have ended while no watcher ran. A second look finds it again if it has not.
            fault.quiet_since = fault.quiet_since or time.time()

    def look(self, spec: HostSpec) -> None:
        if self._driver != (driver := facts.loaded(self._host)):
            self._driver = driver
            self._expect_a_start(_BUS, _CARDS)
        if self._is_due(_BUS):
            self._weigh(_BUS, bus.look(self._host, spec, self._ledger))
        self._read_log(counts=True)
        self._read_cards(spec)
        if "rdma" in spec:
            self._read_ports(spec)
        else:
            self._ledger.ports = []
            self._weigh(_PORTS, ())
        self._ledger.forget_what_has_passed()

    def look_away(self) -> None:
        """While gpucluster itself changes the host, drivers and links come and go."""
        self._read_log(counts=False)
        self._expect_a_start(_BUS, _CARDS, _PORTS)
        self._counters = ports.Counters(self._host)

    def _expect_a_start(self, *sources: str) -> None:
        self._ledger.started = [source for source in self._ledger.started if source not in sources]
        self._start, self._due, self._reading = time.monotonic(), {}, None

    def _is_due(self, source: str) -> bool:
        if time.monotonic() < self._due.get(source, 0):
            return False
        self._due[source] = time.monotonic() + _PAUSES[source]
        return True

    def _hurry(self, source: str) -> None:
        self._due[source] = min(self._due.get(source, 0), time.monotonic() + _PAUSE_IN_DOUBT)

    def _read_log(self, counts: bool) -> None:
        ledger = self._ledger
        is_the_first_start, cursor = ledger.cursor is None, -1 if ledger.cursor is None else ledger.cursor
        for number, message in self._log.read(to_its_end=is_the_first_start):
            if number <= cursor or not (sighting := sighting_in(message)):
                continue
            cursor, is_harmless = number, signal_named(sighting.signal).verdict == "harmless"
            # A fault from before the first start may be weeks old, and cured. If not, it shows in the cards.
            if counts and self._is_ours(sighting) and (is_harmless or not is_the_first_start):
                ledger.count(sighting)
                ledger.record(sighting, is_over=True)
        ledger.cursor = cursor

    def _is_ours(self, sighting: Sighting) -> bool:
        """The host may have other devices, such as a card for its display."""
        if sighting.device in self._ledger.devices or sighting.signal.startswith("switch-"):
            return True
        is_a_card = sighting.signal != "pcie-failed"
        return is_a_card and not (self._ledger.devices and pci.device(self._host, sighting.device))

    def _read_cards(self, spec: HostSpec) -> None:
        if self._reading and self._reading.done():
            future, self._reading = self._reading, None
            if reading := future.result():
                self._read_log(counts=True)  # An XID may explain a counter.
                self._weigh(_CARDS, cards.judge(reading, spec, self._ledger))
                if reading.status == TIMED_OUT:  # The next one may hang too, and cannot be killed either.
                    self._due[_CARDS] = time.monotonic() + _PAUSE_AFTER_A_HANG
        if not self._reading and self._is_due(_CARDS):
            self._reading = in_the_background(partial(self._smi.read, spec))

    def _read_ports(self, spec: HostSpec) -> None:
        if self._is_due(_ADAPTERS):
            self._folders = ports.find(self._host, spec["node"]["address"])
        if self._is_due(_PORTS):
            self._weigh(_PORTS, ports.look(self._host, self._folders, self._ledger))
            if not set(self._ledger.ports) <= set(self._folders) or self._is_new():
                self._due[_ADAPTERS] = min(self._due[_ADAPTERS], time.monotonic() + _PAUSES[_COUNTERS])
        if self._is_due(_COUNTERS) and not self._is_starting(_PORTS):
            cabled = {port: folder for port, folder in self._folders.items() if port in self._ledger.ports}
            for sighting in self._counters.look(cabled):
                self._ledger.record(sighting, is_over=True)

    def _is_new(self) -> bool:
        return time.monotonic() - self._start < LONGEST_START

    def _is_starting(self, source: str) -> bool:
        return source not in self._ledger.started and self._is_new()

    def _weigh(self, source: str, found: Iterable[Sighting]) -> None:
        ledger, now, sightings = self._ledger, time.monotonic(), list(found)
        early = [sighting for sighting in sightings if signal_named(sighting.signal).normal_at_start]
        if not early and source not in ledger.started:
            ledger.started.append(source)
        if self._is_starting(source):
            sightings = [sighting for sighting in sightings if sighting not in early]
            self._hurry(source)
        before = self._shown.get(source, {})
        shown = self._shown[source] = {sighting.key: before.get(sighting.key, now) for sighting in sightings}
        for sighting in sightings:
            if now - shown[sighting.key] >= max(signal_named(sighting.signal).lasting, sighting.lasting):
                ledger.record(sighting)
            else:
                self._hurry(source)
        for fault in ledger.faults:
            if fault.key in before and fault.key not in shown:
                fault.quiet_since = time.time()
