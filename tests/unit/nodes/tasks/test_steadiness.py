"""An add-on that is Ready for a moment, and then crashes, does not pass a run's last check."""

import itertools
from types import SimpleNamespace

import pytest

from components.agent.kubernetes.cordons import QUARANTINED
from components.nodes.tasks import TaskFailed, steadiness, verify

from ..fake_cluster import NODES, PODS, FakeCluster

OWNERS = {"DaemonSet": {"kind": "DaemonSet", "name": "plugin"}}
OWNERS["Deployment"] = {"kind": "ReplicaSet", "name": "plugin-5d8f"}


@pytest.fixture
def clock(monkeypatch):
    """Only sleeping passes time. `clock.tick` runs after each sleep."""
    clock = SimpleNamespace(now=0, tick=lambda: None)

    def sleep(seconds):
        clock.now += seconds
        clock.tick()

    monkeypatch.setattr(steadiness.time, "monotonic", lambda: clock.now)
    monkeypatch.setattr(steadiness.time, "sleep", sleep)
    return clock


def with_plugin(kind="DaemonSet"):
    """Returns the API, the add-on's pod, and the status of its container."""
    api, place = FakeCluster(), {"name": "plugin", "namespace": "any"}
    api.add_node("gpu-1")["status"]["allocatable"] = {}
    api.add_node("parked")
    counts = {"replicas": 1, "updatedReplicas": 1, "readyReplicas": 1}
    spec = {"replicas": 1, "selector": {}}
    api.add(f"/apis/apps/v1/{kind.lower()}s", {"metadata": place, "spec": spec, "status": counts})
    container = {"ready": True, "restartCount": 0, "state": {"running": {}}}
    marks = {"labels": {"pod-template-hash": "5d8f"}, "ownerReferences": [OWNERS[kind]]}
    pod = {
        "metadata": {"name": "plugin-x", "namespace": "any", **marks},
        "spec": {"nodeName": "gpu-1"},
        "status": {"phase": "Running", "containerStatuses": [container]},
    }
    return api, api.add(PODS, pod), container


def crash(container):
    container.update(ready=False, state={"waiting": {"reason": "CrashLoopBackOff"}})


def watch(api):
    with steadiness.watching(api, ["any/plugin"], ["gpu-1"]):
        pass


@pytest.mark.parametrize("kind", OWNERS)
def test_a_pod_that_crashes_after_it_was_ready_fails_the_run(clock, monkeypatch, kind):
    api, _, container = with_plugin(kind)
    monkeypatch.setattr(verify, "ApiClient", lambda _: api)
    monkeypatch.setattr(verify, "remove_leftovers", lambda *_: None)
    monkeypatch.setattr(verify.coredns, "spread", lambda *_: None)
    monkeypatch.setattr(verify, "look_up", lambda *_: crash(container))
    request = {"nodes": {"gpu-1": {}}, "flannel": False, "classes": [], "addOns": ["any/plugin"]}

    with pytest.raises(TaskFailed, match=r"any/plugin-x does not stay up(.|\n)*CrashLoopBackOff"):
        verify.verify(request | {"lookup": {"node": "gpu-1"}}, {"kubeconfig": ""})


def test_a_pod_that_is_ready_at_each_look_but_restarts_in_between_fails(clock):
    api, _, container = with_plugin()
    restarts = itertools.count(1)
    clock.tick = lambda: container.update(restartCount=next(restarts))

    with pytest.raises(TaskFailed, match="any/plugin-x does not stay up"):
        watch(api)


def test_a_pod_that_restarts_once_must_then_stay_up_for_the_whole_time(clock):
    api, _, container = with_plugin()
    clock.tick = lambda: container.update(restartCount=1)

    watch(api)

    assert clock.now == 6


@pytest.mark.parametrize(("other_checks", "total"), [(0, 3), (2, 3), (10, 10)])
def test_old_restarts_are_no_fault_and_the_other_checks_count_as_waiting(clock, other_checks, total):
    api, _, container = with_plugin()
    container["restartCount"] = 7

    with steadiness.watching(api, ["any/plugin"], ["gpu-1"]):
        clock.now += other_checks

    assert clock.now == total


@pytest.mark.parametrize(
    ("part", "change"),
    [
        ("spec", {"nodeName": "parked"}),
        ("status", {"phase": "Failed"}),
        ("metadata", {"deletionTimestamp": "2026-01-01T00:00:00Z"}),
        ("metadata", {"ownerReferences": [{"kind": "DaemonSet", "name": "of-the-user"}]}),
        ("metadata", {"ownerReferences": [{"kind": "ReplicaSet", "name": "plugin-5d8f"}]}),
        ("metadata", {"ownerReferences": []}),
    ],
)
def test_a_pod_that_is_parked_over_or_not_the_add_ons_holds_nothing_up(clock, part, change):
    api, pod, container = with_plugin()
    crash(container)
    pod[part] |= change

    watch(api)

    assert clock.now == 3


def test_a_node_that_is_quarantined_meanwhile_holds_nothing_up(clock):
    api, _, container = with_plugin()

    with steadiness.watching(api, ["any/plugin"], ["gpu-1"]):
        crash(container)
        api.patch(f"{NODES}/gpu-1", {"metadata": {"annotations": {QUARANTINED: "true"}}})

    assert clock.now == 3


def test_a_pod_that_starts_meanwhile_is_watched_for_the_whole_time(clock):
    api, pod, _ = with_plugin()
    pod["status"]["phase"] = "Pending"

    with steadiness.watching(api, ["any/plugin"], ["gpu-1"]):
        pod["status"]["phase"] = "Running"

    assert clock.now == 6
