"""What the unit `gpucluster-turn` does: the node makes its change by itself, with no run connected.

A quarantined node's watcher starts the unit. For a deferred change, a timer starts it again and again, and
each time it takes one step or says what the node waits for.
"""

import time
from collections.abc import Mapping
from typing import Any

from ..contract.deferral import (
    BEHIND_A_FAILURE,
    BEHIND_A_LOST_RUN,
    BEHIND_A_RUN,
    BEHIND_AN_ERROR,
    BEHIND_WORK,
)
from ..contract.health import TESTING
from ..contract.member import MemberRequest
from ..core.errors import Abandoned, Refusal, explained
from ..core.host import RUN_DIR, Host
from ..core.reboot import is_going_down
from ..core.record import PREPARED_PATH, load_record, stored_spec
from ..core.runner import Runner
from ..core.session import DEADLINE_SECONDS
from ..health import wishes
from ..health.ledger import load_ledger
from ..kubernetes import cordons
from ..kubernetes.drain import has_work
from ..kubernetes.own_node import OwnNode
from ..kubernetes.slots import DEFERRED_CHANGE, Slots, turn_after
from ..shared.digest import digest
from ..steps.order import STEPS
from ..system import turn_units
from . import deferral
from .membership import become_member

_LAST_LOOK = f"{RUN_DIR}/slots-last-seen"
_QUIET = 1.5 * turn_units.PAUSE
_PAUSE_AFTER_AN_ERROR, _LONGEST_PAUSE = 15 * 60, 24 * 3600
_PATIENCE_WITH_A_RUN = 30 * 60
_OTHER_CORDONS = {
    cordons.PARKED: "the stack file to unpark it",
    cordons.LEAVING: "its removal to be called off",
    cordons.UNDER_TEST: "`gpucluster test` to end",
}


def take_turn(host: Host) -> None:
    if (request := wishes.due(host)) and load_ledger(host).stage == TESTING:
        _catch_up_before_the_test(host, request)
    elif deferred := deferral.load(host):
        DeferredTurn(host, deferred).advance()


def _catch_up_before_the_test(host: Host, request: MemberRequest) -> None:
    if OwnNode(host, request["node"]["name"]).is_parked():
        return
    try:
        become_member(host, request, by_itself=True)
    except Abandoned:
        raise
    except (Refusal, OSError) as error:
        wishes.owe_a_turn(host, explained(error))
        raise


class DeferredTurn:
    def __init__(self, host: Host, deferred: deferral.Deferral) -> None:
        self._host, self._deferred, self._record = host, deferred, load_record(host)
        self._limits, name = deferred.request["maintenance"], self._record.node
        self._own = OwnNode(host, name)
        self._is_control_plane = "kubeadm" in deferred.request
        self._slots = Slots(host, name, self._is_control_plane, purpose=DEFERRED_CHANGE)

    def advance(self) -> None:
        if is_going_down(self._host, self._record):
            return
        answer = self._own.api.ask("GET", self._own.path)
        # The rest of a control plane's change may be what brings the API back.
        if answer.status != 200 and not (self._is_control_plane and self._record.is_being_changed):
            return
        try:
            behind = self._step(answer.json() if answer.status == 200 else {"metadata": {}})
        except Abandoned:
            raise
        except (Refusal, OSError):
            self._note_failure()
            raise
        if behind:
            self._deferred.publish(self._own, behind)

    def _step(self, node: Mapping[str, Any]) -> str:
        """Returns what the node waits for."""
        if self._deferred.failed_at:
            return BEHIND_A_FAILURE
        if obstacle := self._obstacle(node):
            self._step_back()
            return obstacle
        if self._deferred.request["prepared"] != digest(stored_spec(self._host, PREPARED_PATH)):
            return self._behind_a_run()
        if not self._record.is_being_changed:
            if behind := self._take_slot():
                return behind
            # Days may have passed since the run's preflight.
            Runner(self._host, stored_spec(self._host, PREPARED_PATH), self._record, STEPS).prepare()
        become_member(self._host, self._deferred.request, by_itself=True)
        return ""

    def _behind_a_run(self) -> str:
        """A newer run has brought other settings, and decides what becomes of them, unless it has died."""
        deferred = self._deferred
        if not deferred.outdated_at:
            deferred.outdated_at = time.time()
            deferred.save(self._host)
        if time.time() - deferred.outdated_at < _PATIENCE_WITH_A_RUN:
            return BEHIND_A_RUN
        self._step_back()
        return BEHIND_A_LOST_RUN

    def _obstacle(self, node: Mapping[str, Any]) -> str:
        if load_ledger(self._host).is_out:
            if not wishes.owes_a_turn(self._host):
                wishes.owe_a_turn(self._host)  # Its repair then includes the change.
            return "its quarantine to end"
        if time.time() < self._deferred.not_before:
            return BEHIND_AN_ERROR
        return next((_OTHER_CORDONS[mark] for mark in cordons.marks_of(node) if mark in _OTHER_CORDONS), "")

    def _take_slot(self) -> str:
        """A busy node takes a slot to wait in, and is cordoned, so that its work comes to an end."""
        if not (is_waiting := self._slots.is_waiting()):
            self._step_back()
        change = self._deferred.change
        if not (behind := deferral.closed_window(self._limits)):
            is_busy = has_work(self._own, self._limits)
            if is_busy and self._is_control_plane and not self._deferred.request["peers"]:
                return BEHIND_WORK  # It may be the only node, and a cordon would then stop all new pods.
            if is_busy and not is_waiting and not self._others_are_quiet():
                return turn_after(self._slots.ahead(self._limits))
            if not (is_busy and is_waiting) and (
                ahead := self._slots.try_to_take(change, self._limits, DEADLINE_SECONDS, to_wait=is_busy)
            ):
                return turn_after(ahead)
            behind, is_waiting = BEHIND_WORK if is_busy else "", is_busy
        if is_waiting:
            self._own.cordon_for(cordons.CHANGING, change)
        return behind

    def _others_are_quiet(self) -> bool:
        """Idle nodes go first. Each slot that they take, and each heartbeat of a run, is a new version."""
        version, now = self._slots.version(), time.time()
        seen, first, last = (self._host.read(_LAST_LOOK) or "- 0 0").split()
        # After a gap, as when the window opens, the idle nodes have not had their chance yet.
        since = float(first) if seen == version and now - float(last) < 4 * turn_units.PAUSE else now
        self._host.write(_LAST_LOOK, f"{version} {since} {now}")
        return now - since >= _QUIET

    def _step_back(self) -> None:
        """Return the node to service, unless its change has begun."""
        record = load_record(self._host)
        if record.is_being_changed:
            return
        self._own.uncordon_for(cordons.CHANGING)
        self._slots.free()
        if record.outage:
            record.outage = {}
            record.save(self._host)

    def _note_failure(self) -> None:
        """A node that is still unchanged takes work again, and tries later."""
        deferred = self._deferred
        if not deferral.load(self._host):
            return
        if not self._is_control_plane and self._own.api.ask("GET", self._own.path).status != 200:
            return  # The fault is not this node's. It goes on when the API is back.
        if load_record(self._host).is_being_changed:
            deferred.failed_at = time.time()
        else:
            # Each attempt evicts the node's services.
            pause = min(_PAUSE_AFTER_AN_ERROR << deferred.errors, _LONGEST_PAUSE)
            deferred.not_before, deferred.errors = time.time() + pause, deferred.errors + 1
        deferred.save(self._host)
        self._step_back()
        deferred.publish(self._own, BEHIND_A_FAILURE if deferred.failed_at else BEHIND_AN_ERROR)
