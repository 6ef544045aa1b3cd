"""A busy node leaves its change for later, and makes it by itself."""

import calendar
import itertools
import json
import time
from contextlib import suppress

import pytest

from components.agent.actions import deferral, membership, own_turn, rolling
from components.agent.contract.deferral import (
    BEHIND_A_RUN,
    BEHIND_AN_ERROR,
    BEHIND_WORK,
    FAILED_TURN,
    deferred_on,
    has_failed,
    needs_a_person,
)
from components.agent.core.errors import Abandoned, Rebooting, Refusal
from components.agent.core.record import load_record
from components.agent.health import wishes
from components.agent.health.ledger import Ledger
from components.agent.kubernetes import control_plane, cordons, etcd, slot_rights
from components.agent.kubernetes.api import Answer
from components.agent.kubernetes.slots import (
    SIZES_ANNOTATION,
    SLOTS_PATH,
    Slot,
    Slots,
)
from components.agent.shared.digest import digest

from ..fake_api import a_pod
from .test_rolling import BOOT_ID, Cards, host, runner_for  # noqa: F401

# ruff: noqa: F811
TIMER, SERVICE = (f"/etc/systemd/system/gpucluster-turn.{kind}" for kind in ("timer", "service"))
SATURDAY_NOON, DAY = calendar.timegm((2027, 1, 2, 12, 0, 0)), 86400
LIMITS = {"maxUnavailable": 1, "drainSeconds": 5, "rebootSeconds": 60, "evictJobs": False}


class Worker:
    def __init__(self, host):
        self.host, self.api, self.now = host, host.api, SATURDAY_NOON

    def up(self, limits=(), more=(), **edit):
        runner = runner_for(self.host, **edit)
        runner.prepare()
        request = {
            "cluster": "",
            "node": {"name": "w", "address": "192.0.2.5"},
            "prepared": digest(runner.spec),
            "maintenance": LIMITS | dict(limits),
            "plainLabels": {},
            "modeLabels": {"mode": edit.get("use", "hami")},
            "resources": {},
            "firstLabels": {},
            "registration": {"criSocket": "unix:///run/c.sock"},
        }
        membership.become_member(self.host, request | dict(more))

    def wait(self, seconds=60):
        """The timer fires."""
        for _ in range(seconds // 15):
            self.now += 15
            own_turn.take_turn(self.host)

    def start_job(self, name="training"):
        self.api.pods.append(a_pod(name, "Job", restartPolicy="Never"))

    def end_jobs(self):
        self.api.pods = [pod for pod in self.api.pods if "restartPolicy" not in pod["spec"]]

    def others(self, **slots):
        data = self.api.objects[SLOTS_PATH].setdefault("data", {})
        self.api.objects[SLOTS_PATH]["data"] = {name: text for name, text in data.items() if name == "w"} | {
            name: str(slot) for name, slot in slots.items()
        }

    @property
    def behind(self):
        return (deferred_on(self.api.node) or {}).get("behind")

    @property
    def is_cordoned(self):
        return bool(self.api.node["spec"].get("unschedulable"))

    def assert_at_rest(self, value):
        assert (self.host.read("/cards"), self.behind, self.is_cordoned) == (value, None, False)
        assert (self.api.slots, load_record(self.host).outage, deferral.load(self.host)) == ({}, {}, None)
        assert not self.host.exists(TIMER) and not self.host.exists(SERVICE)


@pytest.fixture
def node(host, monkeypatch):
    """A node without a watcher, which runs a job."""
    node = Worker(host)
    for module in (membership, own_turn):
        monkeypatch.setattr(module, "STEPS", [Cards])
    monkeypatch.setattr(membership, "check_owner", lambda *_: None)
    monkeypatch.setattr(time, "time", lambda: node.now)
    monkeypatch.setattr(time, "monotonic", itertools.count().__next__)
    node.start_job()
    return node


@pytest.fixture
def waiting(node):
    node.up(value="b")
    node.wait()
    return node


def test_the_run_touches_nothing_and_the_node_changes_after_its_job(node):
    node.up(value="b")
    assert (node.api.events, node.api.slots, node.behind) == ([], {}, BEHIND_WORK)
    assert node.host.exists(TIMER) and not any("daemon-reload" in line for line in node.host.commands)

    node.wait(3600)
    assert (node.api.events, node.api.slots["w"].waiting) == (["cordon"], True)

    node.end_jobs()
    node.wait(15)
    assert node.api.events == ["cordon", "evict web", "set b", "uncordon"]
    node.assert_at_rest("b")


def test_only_the_jobs_team_is_told_and_the_node_names_no_pod(waiting):
    assert {event["involvedObject"]["name"] for event in waiting.api.posted.values()} == {"training"}
    assert "training" not in json.dumps(waiting.api.node)


def test_it_moves_to_its_new_pool_at_once_and_keeps_the_labels_that_select_its_plugins(node):
    node.up(more={"plainLabels": {"pool": "new"}, "modeLabels": {"mode": "hami", "rdma": "on"}}, value="b")

    assert node.api.node["metadata"]["labels"] == {"mode": "hami", "pool": "new"}


def test_it_goes_on_after_its_reboot(node):
    node.up(value="needs a boot")
    node.end_jobs()
    with pytest.raises(Rebooting):
        node.wait(15)
    node.wait(15)
    assert node.is_cordoned and not node.api.slots["w"].failed

    node.host.write(BOOT_ID, "second")
    node.api.node["status"]["nodeInfo"]["bootID"] = "second"
    node.wait(15)

    node.assert_at_rest("needs a boot")


@pytest.mark.parametrize("edit", [{}, {"value": "b", "held": True}])
def test_an_undo_or_a_hold_withdraws_it(waiting, edit):
    waiting.up(**edit)
    waiting.end_jobs()
    waiting.wait()

    waiting.assert_at_rest("a")
    assert waiting.api.events == ["cordon", "uncordon"]


def test_a_later_run_replaces_the_wish_and_keeps_the_nodes_place(waiting):
    since = deferred_on(waiting.api.node)["since"]
    waiting.up(value="c")
    assert deferred_on(waiting.api.node) == {"change": "set c", "since": since, "behind": BEHIND_WORK}

    waiting.end_jobs()
    waiting.wait()

    assert waiting.api.events == ["cordon", "evict web", "set c", "uncordon"]


def test_a_run_that_ended_halfway_leaves_neither_wish_to_act_on(waiting):
    runner_for(waiting.host, value="c").prepare()
    waiting.end_jobs()
    waiting.wait()

    assert (waiting.behind, waiting.host.read("/cards")) == (BEHIND_A_RUN, "a")


def test_a_cancelled_run_defers_nothing(node):
    node.api.beats = iter(["run cancelled"])

    with pytest.raises(Abandoned):
        node.up(value="b")

    node.assert_at_rest("a")


def test_a_job_that_comes_just_before_the_cordon_defers_the_change(node, monkeypatch):
    node.end_jobs()
    monkeypatch.setattr(rolling.operating_system, "service", lambda *_: node.start_job() or ())

    node.up(value="b")

    assert (node.api.events, node.api.slots, node.behind) == (["cordon", "uncordon"], {}, BEHIND_WORK)


def test_a_pod_that_ends_within_a_minute_defers_nothing(node, monkeypatch):
    monkeypatch.setattr(node.host, "wait_for", lambda done, *_, **__: done() or node.end_jobs() or done())

    node.up(value="b")

    node.assert_at_rest("b")


def test_jobs_that_may_be_evicted_and_restarts_defer_nothing(node):
    node.up(value="b", impact="RESTART")
    node.assert_at_rest("b")
    node.up({"evictJobs": True}, value="c")
    node.assert_at_rest("c")


def test_a_busy_node_is_not_cordoned_while_a_run_or_an_idle_node_is_at_work(node):
    node.up(value="b")
    for version in range(10):
        node.api.objects[SLOTS_PATH]["metadata"]["resourceVersion"] = str(version)
        node.wait(15)

    assert (node.is_cordoned, node.behind) == (False, "its turn, after the idle nodes")


@pytest.mark.parametrize("slot", [Slot("x", 0, False, waiting=True), Slot("x", 9e9, False, failed=True)])
@pytest.mark.parametrize("is_idle", [False, True])
def test_it_takes_work_while_another_node_has_the_slot_or_has_failed(node, slot, is_idle):
    node.up(value="b")
    node.others(other=slot)
    if is_idle:
        node.end_jobs()

    node.wait()

    assert (node.api.events, node.behind) == ([], "its turn, after other")


def test_a_run_does_not_wait_for_a_node_that_waits_for_its_job(node):
    node.end_jobs()
    node.others(other=Slot("x", 0, False, waiting=True))

    node.up(value="b")

    assert node.host.read("/cards") == "b"


def test_a_change_that_fails_stops_the_others_and_only_a_run_tries_again(node):
    node.up(value="broken")
    node.end_jobs()
    with pytest.raises(Refusal, match="does not work"):
        node.wait(15)
    node.wait(3600)
    assert has_failed(node.api.node) and node.is_cordoned and node.api.slots["w"].failed

    node.up()

    node.assert_at_rest("a")
    assert FAILED_TURN in node.api.node["metadata"]["annotations"]


def test_a_node_that_cannot_be_drained_takes_work_again_and_tries_later(waiting):
    waiting.end_jobs()
    waiting.api.guarded = {"web"}
    with pytest.raises(Refusal, match="disruption budget"):
        waiting.wait(15)
    waiting.wait()
    assert (waiting.behind, waiting.is_cordoned, waiting.api.slots) == (BEHIND_AN_ERROR, False, {})

    waiting.api.guarded = set()
    waiting.wait(900)

    waiting.assert_at_rest("b")


@pytest.mark.parametrize("mark", [cordons.PARKED, cordons.LEAVING, cordons.UNDER_TEST])
def test_a_node_that_is_out_for_another_reason_frees_its_slot_and_stays_as_it_is(waiting, mark):
    waiting.api.node["metadata"]["annotations"][mark] = "true"
    waiting.end_jobs()
    waiting.wait()

    assert (waiting.api.events, waiting.api.slots) == (["cordon"], {})


def test_a_quarantine_frees_the_slot_and_the_repair_includes_the_change(waiting):
    Ledger(stage="quarantined").save(waiting.host)
    waiting.end_jobs()
    waiting.wait()

    assert (waiting.host.read("/cards"), waiting.api.slots) == ("a", {})
    assert wishes.owes_a_turn(waiting.host)


def test_a_mode_switch_is_not_deferred(node):
    with pytest.raises(Refusal, match="still runs team/training"):
        node.up(use="passthrough")

    assert node.behind is None


@pytest.mark.parametrize(("edited", "version"), [([], "1.36.5"), (["cluster"], "1.36.5"), ([], "1.36.6")])
def test_a_control_plane_defers_only_what_the_rest_of_the_run_does_not_need(
    node, monkeypatch, edited, version
):
    monkeypatch.setattr(control_plane, "edited", lambda *_: edited)
    for module, name in ((etcd, "require_quorum_without_us"), (slot_rights, "install")):
        monkeypatch.setattr(module, name, lambda *_: None)
    edit = {"more": {"kubeadm": {}, "peers": ["192.0.2.6"]}, "value": "b", "version": version}

    if edited or version != "1.36.5":
        with pytest.raises(Refusal, match="still runs team/training"):
            node.up(**edit)
    else:
        node.up(**edit)
        node.wait()
        assert node.behind == BEHIND_WORK and node.api.slots["w"].control_plane


def test_outside_the_window_nothing_is_cordoned_and_inside_it_an_idle_node_changes(node):
    node.end_jobs()
    node.up({"window": "Sun 12:00-14:00"}, value="b")
    node.wait()
    assert node.api.events == [] and "Sun 12:00-14:00 UTC" in node.behind

    node.now += DAY
    node.wait(15)

    node.assert_at_rest("b")


def test_a_job_that_outlasts_the_window_leaves_the_node_cordoned_for_the_next(node):
    node.up({"window": "Sat 12:00-14:00"}, value="b")
    node.wait()
    node.now += DAY
    node.end_jobs()
    node.wait()
    assert node.api.events == ["cordon"]

    node.now += 6 * DAY
    node.wait(15)

    node.assert_at_rest("b")


@pytest.mark.parametrize(
    ("window", "words"),
    [("Sun 12:00-14:00", "Run again in the window"), ("Sat 0:00-24:00 No/Where", "tzdata")],
)
def test_what_can_neither_begin_nor_be_deferred_is_refused_before_the_cordon(node, window, words):
    with pytest.raises(Refusal, match=words):
        node.up({"window": window}, use="passthrough")

    assert (node.api.events, node.api.slots) == ([], {})


def test_a_share_goes_by_the_size_of_the_nodes_own_group(node):
    node.api.beats = iter(())
    node.api.objects[SLOTS_PATH]["metadata"]["annotations"] = {SIZES_ANNOTATION: '{"": 25, "h100": 3}'}
    node.others(a=Slot("x", 9e9, False), h=Slot("x", 9e9, False, pool="h100"))
    slots = Slots(node.host, "w", False)

    assert slots.ahead({"maxUnavailable": "10%"}) == []
    assert slots.ahead({"maxUnavailable": "5%"}) == ["a"]
    assert slots.ahead({"maxUnavailable": "10%", "pool": "h100"}) == ["h"]


def test_in_a_run_that_waits_a_busy_node_leaves_the_free_slot_to_an_idle_one(node, monkeypatch, capfd):
    happenings = iter([lambda: node.others(idle=Slot("x", 9e9, False)), node.others, node.end_jobs])
    monkeypatch.setattr(time, "sleep", lambda _: next(happenings, lambda: None)())

    node.up({"waits": True}, value="b")

    assert "waiting for idle" in capfd.readouterr().out
    node.assert_at_rest("b")


def test_a_worker_that_finds_no_api_after_its_reboot_goes_on_when_the_api_is_back(node, monkeypatch):
    node.up(value="needs a boot")
    node.end_jobs()
    with pytest.raises(Rebooting):
        node.wait(15)
    node.host.write(BOOT_ID, "second")
    node.api.node["status"]["nodeInfo"]["bootID"] = "second"
    with monkeypatch.context() as outage:
        outage.setattr(node.api, "ask", lambda *_: Answer(0, "refused"))
        node.wait(300)

    node.wait(15)

    node.assert_at_rest("needs a boot")


def test_a_deferred_node_that_is_unparked_is_tested_as_it_is(waiting, monkeypatch):
    def verify(step):
        if step.host.read("/cards") != step.settings["value"]:
            raise Refusal("it has the old version")

    waiting.api.node["metadata"]["annotations"][cordons.PARKED] = "true"
    waiting.wait()
    monkeypatch.setattr(Cards, "verify", verify)

    waiting.up(value="b")

    assert waiting.behind == BEHIND_WORK


def test_a_node_that_may_not_reboot_defers_nothing(node, monkeypatch):
    def without_reboots(*arguments, make=runner_for, **edit):
        runner = make(*arguments, **edit)
        runner.spec["node"]["mayReboot"] = False
        return runner

    monkeypatch.setitem(globals(), "runner_for", without_reboots)
    with pytest.raises(Refusal, match="still runs team/training"):
        node.up(value="needs a boot")


def test_a_run_that_must_wait_does_not_defer_for_the_window_either(node):
    with pytest.raises(Refusal, match="Run again in the window"):
        node.up({"waits": True, "window": "Sun 12:00-14:00"}, value="b")
    assert node.behind is None


def test_a_node_that_a_run_never_came_back_to_takes_work_again(waiting):
    runner_for(waiting.host, value="c").prepare()
    waiting.wait(600)
    assert waiting.is_cordoned

    waiting.wait(3600)

    assert (waiting.is_cordoned, waiting.api.slots, needs_a_person(waiting.api.node)) == (False, {}, True)


def test_a_drain_that_keeps_failing_is_a_problem_and_is_tried_ever_more_rarely(waiting):
    waiting.end_jobs()
    waiting.api.guarded = {"web"}
    for _ in range(6 * 4):
        with suppress(Refusal):
            waiting.wait(900)

    assert waiting.api.events.count("cordon") <= 5 and needs_a_person(waiting.api.node)


def test_the_only_control_plane_is_cordoned_neither_to_wait_nor_for_a_later_edit(node, monkeypatch):
    edited, edit = [], {"more": {"kubeadm": {}, "peers": []}, "value": "b"}
    monkeypatch.setattr(control_plane, "edited", lambda *_: edited)
    node.up(**edit)
    node.wait()
    edited.append("cluster")

    with pytest.raises(Refusal, match="has a deferred change"):
        node.up(**edit)
    assert (node.api.events, node.behind) == ([], BEHIND_WORK)
