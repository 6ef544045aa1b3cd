"""Reboots a quarantined node, once its work has ended and it is the node's turn."""

import time
from collections.abc import Mapping
from typing import Any

from ..contract.health import QUARANTINED, REPAIRING
from ..contract.host_spec import HostSpec
from ..contract.member import MemberRequest
from ..core.host import Host
from ..core.reboot import begin_reboot, is_going_down
from ..core.record import load_record
from ..core.session import if_alone, is_busy
from ..kubernetes import cordons, etcd, pods
from ..kubernetes.own_node import OwnNode
from ..kubernetes.slots import REPAIR, Slots, turn_after
from .ledger import Ledger

LONGEST_TEST = 20 * 60
_FOR_THE_RUN = "`pulumi up` to finish with this host"
_MOST_NAMED = 10
_PAUSE_AFTER_A_BLOCKED_DRAIN = 15 * 60


def work_on(own: OwnNode) -> str:
    """The pods that a repair waits for, in words."""
    found = [pod for pod in own.pods() if pods.is_workload(pod) and pods.would_lose_work(pod)]
    more = f" and {len(found) - _MOST_NAMED} more" if found[_MOST_NAMED:] else ""
    return f"{pods.names(found[:_MOST_NAMED])}{more} to end" if found else ""


class Repair:
    def __init__(self, host: Host, ledger: Ledger, own: OwnNode) -> None:
        self._host, self._ledger, self._own = host, ledger, own
        self._not_before = 0.0

    def advance(self, node: Mapping[str, Any], spec: HostSpec, request: MemberRequest) -> None:
        """Take the next step, or note in the ledger what it waits for. Nothing here waits."""
        ledger, limits = self._ledger, request["maintenance"]
        if is_going_down(self._host, load_record(self._host)):
            return
        slots = Slots(self._host, spec["node"]["name"], "kubeadm" in request, purpose=REPAIR)
        if obstacle := self._obstacle(node, spec):
            self._step_back(slots, obstacle)
            return
        if ledger.stage == QUARANTINED:
            if time.monotonic() < self._not_before:
                return
            longest = limits["drainSeconds"] + limits["rebootSeconds"] + LONGEST_TEST
            if ahead := slots.try_to_take("a reboot and a test", limits, longest):
                ledger.waits_for = turn_after(ahead)
                return
            ledger.enter(REPAIRING)
        # The only control plane may be the only node, and then its services have nowhere to go.
        is_alone = "kubeadm" in request and not request["peers"]
        if left := "" if is_alone else self._move_services():
            ledger.waits_for = f"{left} to move to another node"
            if time.time() - ledger.since > limits["drainSeconds"]:
                self._not_before = time.monotonic() + _PAUSE_AFTER_A_BLOCKED_DRAIN
                self._step_back(slots, f"{ledger.waits_for}, which a disruption budget may forbid")
            return
        self._reboot("kubeadm" in request)

    def _obstacle(self, node: Mapping[str, Any], spec: HostSpec) -> str:
        marks = cordons.marks_of(node)
        if cordons.PARKED in marks:
            return "the stack file to unpark it"
        if all(fault.kind.cure == "time" for fault in self._ledger.fatal):
            return "its ports to work for 10 minutes"
        if not (spec["health"]["repair"] and spec["node"]["mayReboot"]):
            return "you to reboot it once it is empty, as `health.repair` or `maintenance.reboot` is false"
        if spec["node"]["held"]:
            return "you to reboot it once it is empty, as its pool has `hold`"
        if cordons.QUARANTINED not in marks:
            return "you to reboot or uncordon it, as someone had cordoned it by hand"
        if cordons.UNDER_TEST in marks:
            return "`gpucluster test` to end"
        if self._ledger.stage == QUARANTINED and is_busy(self._host):
            return _FOR_THE_RUN
        return work_on(self._own)

    def _step_back(self, slots: Slots, obstacle: str) -> None:
        if self._ledger.stage == REPAIRING:
            slots.free()
            self._ledger.enter(QUARANTINED, "its repair must wait")
        self._ledger.waits_for = obstacle

    def _move_services(self) -> str:
        """Evicts them within their disruption budgets. Returns those that are still there."""
        services = [pod for pod in self._own.pods() if pods.is_workload(pod)]
        for pod in services:
            if not pods.is_ending(pod) and not pods.would_lose_work(pod):
                self._own.api.ask("POST", *pods.eviction(pod))
        # A pod that tolerates the cordon comes back after each eviction.
        began = self._ledger.since
        earlier = [pod for pod in services if pods.seconds_of(pod["metadata"]["creationTimestamp"]) <= began]
        return pods.names([pod for pod in earlier if not pods.is_stuck_ending(pod)][:_MOST_NAMED])

    def _reboot(self, is_control_plane: bool) -> None:
        if is_control_plane:
            etcd.require_quorum_without_us(self._host)
        with if_alone(self._host) as alone:
            if not alone:
                self._ledger.waits_for = _FOR_THE_RUN
            elif not work_on(self._own):
                self._ledger.waits_for = "its reboot"
                self._ledger.save(self._host)
                begin_reboot(self._host, load_record(self._host), [])
