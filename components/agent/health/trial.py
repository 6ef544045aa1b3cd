"""Tests a node that has been repaired or released. It first catches up with the runs that passed it over."""

import time
from collections.abc import Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any

from ..contract.health import HEALTHY, NEEDS_SERVICE, TURN_UNIT
from ..contract.host_spec import HostSpec
from ..core.host import Host
from ..core.record import load_record
from ..kubernetes import cordons, pods
from ..kubernetes.own_node import OwnNode
from . import quick_test, wishes
from .background import in_the_background
from .detection import LONGEST_START
from .ledger import Ledger
from .repair import LONGEST_TEST, work_on
from .signals import Sighting

CATCHES_UP = "the changes that it missed"
UNFINISHED_CHANGE = "`pulumi up` to finish its change"
_PAUSE_BETWEEN_TURNS = 30


class Trial:
    """One for each time that the node is tested."""

    def __init__(self, host: Host, ledger: Ledger, own: OwnNode) -> None:
        self._host, self._ledger, self._own = host, ledger, own
        self._test: Future[list[Sighting]] | None = None
        self._deadline: float | None = None
        self._next_turn = 0.0

    def advance(self, node: Mapping[str, Any], spec: HostSpec) -> None:
        ledger, record = self._ledger, load_record(self._host)
        is_parked = cordons.PARKED in cordons.marks_of(node)
        if ledger.fatal:
            ledger.enter(NEEDS_SERVICE, "it has a fault in its test")
        elif wishes.due(self._host) and not is_parked:
            self._catch_up()
        elif record.is_being_changed:
            ledger.waits_for = UNFINISHED_CHANGE
        elif self._test:
            if self._test.done():
                test, self._test = self._test, None
                self._conclude(test.result())
        elif lack := "" if is_parked else self._lack(record.version):
            ledger.waits_for = f"its devices, as {lack}"
            self._deadline = self._deadline or time.monotonic() + LONGEST_TEST
            if time.monotonic() > self._deadline:
                self._conclude([Sighting("test-failed", detail=lack)])
        else:
            ledger.waits_for = "its test"
            is_idle = not any(pods.has_a_device(pod) and not pods.has_ended(pod) for pod in self._own.pods())
            self._test = in_the_background(
                partial(quick_test.failures, self._host, spec, LONGEST_START, is_idle)
            )

    def _lack(self, version: str) -> str | None:
        request = wishes.newest(self._host)
        return self._own.why_not_back(version, True, request["resources"] if request else {})

    def _catch_up(self) -> None:
        if failure := wishes.failure(self._host):
            wishes.owe_a_turn(self._host)  # So that the next release tries again.
            self._conclude([Sighting("test-failed", detail=f"{CATCHES_UP} failed: {failure}")])
        elif time.monotonic() >= self._next_turn:
            self._next_turn, self._deadline = time.monotonic() + _PAUSE_BETWEEN_TURNS, None
            work = work_on(self._own)
            self._ledger.waits_for = f"{CATCHES_UP}" + (f", which may need {work}" if work else "")
            self._host.run("systemctl", "start", "--no-block", TURN_UNIT)

    def _conclude(self, failures: list[Sighting]) -> None:
        for sighting in failures:
            self._ledger.record(sighting)
        if failures and not self._ledger.fatal:
            self._ledger.record(Sighting("test-failed", detail=str(failures[0])))
        if failures:
            self._ledger.enter(NEEDS_SERVICE, "it failed its test")
        else:
            self._ledger.enter(HEALTHY, "it passed its test")
