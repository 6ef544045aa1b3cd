"""The loop of the service `gpucluster-health`."""

import contextlib
import time

from ..core.errors import Refusal, explained
from ..core.host import AGENT_PATH, RUN_DIR, Host
from ..core.record import PREPARED_PATH, RECORD_PATH, SPEC_PATH, is_member, load_record, stored_spec
from ..core.report import say
from .care import RELEASE_REQUEST, Care
from .detection import Detection
from .ledger import load_ledger

PULSE = f"{RUN_DIR}/health-pulse"
"""Touched while the loop runs, so that a watcher that is stuck does not pass for a healthy host."""
_PAUSE, _PAUSE_OF_CARE, _PAUSE_OF_CARE_WHEN_HEALTHY = 2, 2, 30


class Watcher:
    def __init__(self, host: Host) -> None:
        self._host, self._ledger = host, load_ledger(host)
        self._ledger.begin_boot(host.boot_id())
        self._detection = Detection(host, self._ledger)
        self._stamps: list[int] = []
        self._care: Care | None = None
        self._care_is_due, self._saved, self._complaint = 0.0, "", ""

    def step(self) -> None:
        self._reload()
        ledger, before = self._ledger, {fault.key for fault in self._ledger.fatal}
        if self._care and not self._record.is_being_changed:
            self._detection.look(self._in_force)
        else:
            self._detection.look_away()
        has_news = before != {fault.key for fault in ledger.fatal} or self._host.exists(RELEASE_REQUEST)
        self._save()
        if has_news or time.monotonic() >= self._care_is_due:
            with contextlib.suppress(OSError):
                self._host.path(PULSE).touch()
            self._look_after()
            is_calm = not (ledger.is_out or ledger.fatal)
            self._care_is_due = time.monotonic() + (
                _PAUSE_OF_CARE_WHEN_HEALTHY if is_calm else _PAUSE_OF_CARE
            )
            self._save()

    def _look_after(self) -> None:
        try:
            if self._care:
                self._care.advance(self._in_force, self._wanted)
        except (Refusal, OSError) as error:
            self._ledger.waits_for = f"an error to pass: {explained(error)}"
            self._complain(explained(error))

    def _reload(self) -> None:
        host = self._host
        if self._stamps == (
            stamps := [_stamp(host, path) for path in (RECORD_PATH, SPEC_PATH, PREPARED_PATH)]
        ):
            return
        self._stamps, self._record, self._care_is_due = stamps, load_record(host), 0
        self._in_force, wanted = stored_spec(host), stored_spec(host, PREPARED_PATH)
        self._wanted = wanted if "health" in wanted else self._in_force
        if not (is_member(host, self._record) and "health" in self._wanted):
            self._care = None
        elif not self._care:
            self._care = Care(host, self._ledger, self._record.node)

    def _save(self) -> None:
        """A full disk must not keep a bad node in service."""
        if self._saved != (state := repr(self._ledger)):
            try:
                self._ledger.save(self._host)
                self._saved = state
            except OSError as error:
                self._complain(explained(error))

    def _complain(self, text: str) -> None:
        if text != self._complaint:
            say(self._host, text)
            self._complaint = text


def watch(host: Host) -> None:
    """Ends when a run brings another agent, which systemd then starts."""
    host.path(RUN_DIR).mkdir(parents=True, exist_ok=True)
    agent, watcher = _stamp(host, AGENT_PATH), Watcher(host)
    while _stamp(host, AGENT_PATH) == agent:
        watcher.step()
        time.sleep(_PAUSE)


def _stamp(host: Host, path: str) -> int:
    try:
        return host.path(path).stat().st_mtime_ns
    except FileNotFoundError:
        return 0
