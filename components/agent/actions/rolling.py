"""Changes a node that has joined, once it has a maintenance slot.

Services restart while the pods keep running. For any bigger change, the node is drained first.
A node that is busy, or outside the weekly window, defers such a change, and later makes it by itself.
"""

from collections.abc import Mapping

from ..contract.deferral import BEHIND_WORK
from ..contract.member import MemberRequest
from ..core.errors import Abandoned, Refusal
from ..core.host import Host
from ..core.reboot import stop_if_going_down
from ..core.record import CHANGING, DRAINING, RESTARTING, Record, stored_spec
from ..core.report import say, warn
from ..core.runner import Runner
from ..core.session import DEADLINE_SECONDS
from ..health import admission, wishes
from ..health.ledger import load_ledger
from ..kubernetes import (
    control_plane,
    cordons,
    etcd,
    kubeadm,
    kubelet_flags,
    rollback,
    slot_rights,
    slots,
)
from ..kubernetes.drain import drain_own_node, has_work, lasting_work
from ..kubernetes.heartbeat import Heartbeat, NoRun
from ..kubernetes.own_node import DRIVER, PLUGIN_SETTINGS, VERIFIED, OwnNode
from ..kubernetes.upgrade import upgrade
from ..steps.nvidia import facts
from ..steps.packages import KubernetesPackages
from ..system import operating_system
from . import deferral
from .fetching import fetch_ahead, fetch_lists


class QuarantinedMeanwhile(Abandoned):
    """A card failed while the run waited for this worker."""


class _NotNow(Abandoned):
    """The node's drain may not begin. The text says what it waits for."""


class RollingChange:
    def __init__(
        self, host: Host, spec: MemberRequest, record: Record, runner: Runner, by_itself: bool = False
    ) -> None:
        """`by_itself` is for a node that takes its turn with no run connected."""
        self._host, self._spec, self._record, self._runner = host, spec, record, runner
        self._settings, self._address = spec["maintenance"], spec["node"]["address"]
        self._is_control_plane = "kubeadm" in spec
        self._node = OwnNode(host, record.node)
        repairs = by_itself and load_ledger(host).is_out
        purpose = slots.REPAIR if repairs else slots.DEFERRED_CHANGE if by_itself else slots.RUN
        self._by_itself = by_itself
        self._is_out_already = repairs or record.outage.get("stage") in (CHANGING, RESTARTING)
        self._yields_to_a_quarantine = not (repairs or self._is_control_plane)
        self._heartbeat = (NoRun if by_itself else Heartbeat)(host, optional=self._is_control_plane)
        self._slots = slots.Slots(host, record.node, self._is_control_plane, self._check, purpose)

    def run(self) -> None:
        stop_if_going_down(self._host, self._record)
        if self._is_control_plane:
            self._recover()
        try:
            self._change()
        except QuarantinedMeanwhile:
            raise
        except Abandoned as end:
            raise Abandoned(f"{end} {self._give_back()}") from None
        if self._node.is_parked() and not self._runner.postpones:
            self._test_before_its_return()

    def pass_over(self) -> None:
        """Leave a quarantined node as it is. If a run had begun to change it, it must not hold up others."""
        warn(self._host, "it is quarantined, so it makes this run's changes by itself before it returns.")
        wishes.owe_a_turn(self._host)
        if self._record.is_being_changed:
            self._slots.free()
        else:
            self._node.uncordon_for(cordons.CHANGING)
            self._end_outage()
        self._end_deferral()

    def _check(self) -> None:
        self._heartbeat.check()
        if self._yields_to_a_quarantine and load_ledger(self._host).is_out:
            raise QuarantinedMeanwhile

    def after_join(self) -> None:
        # The device plugin starts only after the join, so it already has these settings.
        if "plugin" in self._spec and not self._is_control_plane:
            self._node.annotate({PLUGIN_SETTINGS: self._spec["plugin"]["settings"]})
        self._node.annotate({VERIFIED: None})
        self.settle()

    def _test_before_its_return(self) -> None:
        """Test a parked node on the host, as its device plugin may still offer a card that has failed."""
        runner = self._runner
        if deferral.load(self._host):  # It returns as it is, and changes later.
            runner = Runner(self._host, stored_spec(self._host), self._record, runner.kinds)
        try:
            runner.verify()
            admission.require_no_known_fault(self._host, runner.spec)
            admission.require_sound(self._host, runner.spec)
        except Refusal as fault:
            raise Refusal(f"it stays parked, as it failed its test: {fault}") from None

    def _recover(self) -> None:
        rollback.recover(self._host)
        was_cut_short = self._record.outage.get("stage") == RESTARTING
        undoes_drift = self._record.generation != self._runner.spec["node"]["generation"]
        if (was_cut_short or undoes_drift) and not control_plane.is_ready(
            self._host, self._address, timeout=45
        ):
            # This makes kubeadm write the static pod manifests again.
            control_plane.mark_unknown(self._host, self._record, "cluster")

    def _give_back(self) -> str:
        """Return the node to service, if possible, after its run has ended. Returns the outcome in words."""
        if self._record.outage.get("stage") in (CHANGING, RESTARTING):
            return "The node's change has begun, so it stays out of service until the next `pulumi up`."
        if self._heartbeat.goes_on():
            return "The node keeps its place in the run."
        # A newer run that parks or removes this node frees its slot, and the cordon then belongs to that run.
        if self._slots.is_held():
            self._node.uncordon_for(cordons.CHANGING)
        self._end_outage()
        return "The node was not changed, and is not being drained."

    def _change(self) -> None:
        stage = self._record.outage.get("stage")
        drains, restarts = self._runner.reasons_to_drain(), self._runner.reasons_to_restart()
        if self._is_control_plane and control_plane.edited(self._spec, self._record):
            restarts.append("a new configuration of the control plane")
        if stage == CHANGING:
            self._on_an_empty_node(self._record.outage["reason"])
        elif self._runner.is_on_hold and stage != RESTARTING:
            if drains or restarts:
                warn(self._host, f"its pool has `hold`, so this waits: {'; '.join(drains + restarts)}.")
            self.settle()
        elif drains:
            self._now_or_later("; ".join(drains))
        elif restarts or stage == RESTARTING:
            self._under_running_pods("; ".join(restarts))
        else:
            self._runner.restart_what_changed()
            self.settle()

    def _now_or_later(self, reason: str) -> None:
        if self._would_drain_for_a_deferred_change():
            raise Refusal(
                f"this control plane has a deferred change ({reason}), and its new configuration cannot be "
                "applied before that. Undo one of the edits until its jobs have ended. It was not drained."
            )
        fetch_ahead(self._host, self._runner, self._spec)
        try:
            self._require_its_time()
            if not (self._is_control_plane or self._by_itself) and has_work(self._node, self._settings):
                self._slots.let_others_go_first(self._settings)
            self._on_an_empty_node(reason)
        except _NotNow as wait:
            self._defer(reason, str(wait))

    def _would_drain_for_a_deferred_change(self) -> bool:
        """The plan of such an edit showed only a restart."""
        if self._by_itself or not (self._is_control_plane and deferral.load(self._host)):
            return False
        is_edited = bool(control_plane.edited(self._spec, self._record)) and not self._runner.is_upgrading
        return is_edited and not self._settings.get("waits") and has_work(self._node, self._settings)

    def _require_its_time(self) -> None:
        """Neither the window nor its work holds back a node that is out of service already."""
        if self._is_out_already:
            return
        if (window := deferral.closed_window(self._settings)) and not self._node.is_parked():
            raise _NotNow(window)
        if not deferral.why_not(self._spec, self._runner) and lasting_work(
            self._host, self._node, self._settings
        ):
            raise _NotNow(BEHIND_WORK)

    def _defer(self, reason: str, behind: str) -> None:
        if not self._slots.is_waiting():
            self._node.uncordon_for(cordons.CHANGING)
            self._end_outage()
        if need := deferral.why_not(self._spec, self._runner):
            raise Refusal(
                f"its drain for {reason} may begin only in {behind}, and cannot be deferred, as {need}. "
                "Run again in the window, or take the window out for this run. The node was not drained."
            )
        self._heartbeat.confirm()
        # Quotas and queues go by the pool's label. The mode's labels wait, as they start and stop plugins.
        self._node.update_labels(self._spec["plainLabels"])
        deferral.begin(self._host, self._node, self._spec, reason, behind)
        say(self._host, f"deferred, as it waits for {behind}: {reason}")

    def _end_deferral(self) -> None:
        deferral.end(self._host, self._node, keeps_the_service="health" in self._runner.spec)

    def settle(self) -> None:
        """Label the node, and release any cordon or slot that an earlier run or installation left behind."""
        if self._is_control_plane:
            control_plane.require_api(self._host, self._address)
            slot_rights.install(self._host)
        self._label()
        driver = facts.loaded(self._host)
        self._node.annotate({DRIVER: driver.version if driver else None})
        self._node.uncordon_for(cordons.CHANGING)
        if "health" not in self._runner.spec:
            admission.forget(self._host, self._node)
        self._end_outage()
        self._end_deferral()

    def _end_outage(self) -> None:
        self._slots.free()
        self._record.outage = {}
        self._record.save(self._host)

    def _under_running_pods(self, reason: str) -> None:
        with self._slots.turn(reason, self._settings, DEADLINE_SECONDS):
            if self._record.outage.get("stage") != RESTARTING:
                self._heartbeat.confirm()
            self._begin(RESTARTING, reason)
            if self._is_control_plane:
                # Restart services last if possible: a restarted kubelet takes minutes to replace a static
                # pod.
                if not control_plane.is_ready(self._host, self._address):
                    self._runner.restart_what_changed()
                    is_back = control_plane.is_ready(self._host, self._address, timeout=45)
                    # Continue if the configuration was edited, because the edit may repair the API server.
                    if not is_back and "cluster" not in control_plane.edited(self._spec, self._record):
                        control_plane.require_api(self._host, self._address, timeout=0)
                if "etcd" in control_plane.edited(self._spec, self._record):
                    etcd.require_quorum_without_us(self._host)
                control_plane.reconfigure(self._host, self._spec, self._record)
            self._runner.restart_what_changed()
            self._await_return({})
            self.settle()

    def _on_an_empty_node(self, reason: str) -> None:
        longest = self._settings["drainSeconds"] + self._settings["rebootSeconds"] + DEADLINE_SECONDS
        with self._slots.turn(reason, self._settings, longest):
            # Drain again when resuming: a node that was parked or uncordoned meanwhile may have new pods.
            self._empty(reason)
            if self._is_control_plane and self._runner.reasons_to_drain():
                # Another etcd member may have failed since the drain began.
                etcd.require_quorum_without_us(self._host)
            if self._runner.is_switching:
                say(self._host, "stop the old mode's plugins")
                self._record.use = None
                self._record.outage["before"]["offered"] = []  # The new plugin may offer the same name.
                self._record.save(self._host)
                self._node.dismiss_plugins(self._spec["plainLabels"])
            if self._runner.is_upgrading:
                # A recreated Node lacks this annotation, and kubeadm fails without it.
                self._node.annotate({kubeadm.SOCKET_ANNOTATION: self._spec["registration"]["criSocket"]})
                packages = KubernetesPackages(self._host, self._runner.spec)
                upgrade(
                    self._host, self._spec, packages.settings["version"], self._record, packages.kubeadm()
                )
            if self._is_control_plane:
                control_plane.reconfigure(self._host, self._spec, self._record)
            self._runner.converge()
            if self._is_control_plane:
                control_plane.await_static_pods(self._host, self._spec["node"])
            # Control planes change before add-ons, so their device plugin does not have its new settings yet.
            if "plugin" in self._spec and not self._is_control_plane:
                self._node.reload_plugin(self._spec["plugin"])
            self._label()
            if self._runner.postpones:
                self._await_return({})
            else:
                self._await_return(self._spec["resources"])
                admission.require_sound(self._host, self._runner.spec)
            self.settle()
            say(self._host, "back in service")

    def _empty(self, reason: str) -> None:
        has_begun = self._record.outage.get("stage") == CHANGING
        if not has_begun:
            fetch_lists(self._host, self._runner)
            self._require_its_time()  # The wait for the slot may have been long.
            if self._is_control_plane:
                etcd.require_quorum_without_us(self._host)
            # Only the kubelet can end a pod.
            for change in operating_system.service(self._host, "kubelet"):
                change.apply()
            self._heartbeat.confirm()
            self._begin(DRAINING, reason)
        elif self._is_control_plane and not control_plane.is_ready(self._host, self._address, timeout=240):
            return  # Skip the drain: the rest of the change may repair the API server.
        self._node.cordon_for(cordons.CHANGING, reason)
        self._require_its_time()  # A job may have come just before the cordon.
        is_alone = self._is_control_plane and not self._spec["peers"]
        drain_own_node(self._host, self._node, self._settings, is_alone, self._check)
        if not has_begun:
            self._check()
            self._heartbeat.confirm()
        self._begin(CHANGING, reason)

    def _begin(self, stage: str, reason: str) -> None:
        before = self._record.outage.get("before") or self._node.standing()
        if not self._by_itself and deferral.load(self._host):
            self._end_deferral()
        self._record.outage = {"stage": stage, "reason": reason, "before": before}
        self._record.save(self._host)

    def _await_return(self, resources: Mapping[str, int | None]) -> None:
        ready, before = True, self._record.outage["before"]
        if self._is_control_plane:
            # Control planes change before add-ons, so wait only for devices that this node already offered.
            ready, resources = (
                before["ready"],
                {name: None for name in resources if name in before["offered"]},
            )
            control_plane.require_api(self._host, self._address, timeout=240)
        self._node.annotate({VERIFIED: None})
        self._node.await_return(self._record.version, ready, resources)

    def _label(self) -> None:
        labels = labels_of(self._spec, self._runner)
        self._node.set_labels(labels)
        registration = kubeadm.registration_of(self._spec, {**self._spec["firstLabels"], **labels}, False)
        kubelet_flags.register_as(self._host, registration)


def labels_of(spec: MemberRequest, runner: Runner) -> dict[str, str]:
    return {**spec["plainLabels"], **spec["modeLabels"], **runner.labels()}
