"""Kubernetes is upgraded around a long job. A closed window and a busy control plane defer a change too."""

import time

import pytest

from components.agent.contract.deferral import BEHIND_WORK
from lab.build.kubernetes import UPGRADE
from lab.cluster import Cluster
from lab.site import HostSpec, Lab

from .deferring import OWN_CORES, Job, await_that, deferred, has_own_cores
from .faults import FEW_ADD_ONS, answer
from .stories import STORY, apply, fetch_by_name
from .watching import etcd_members, history, most_out, order_out, out_now, versions

pytestmark = [*STORY, pytest.mark.long]

OLD, NEW = UPGRADE
BUSY, IDLE = "gpu-1", "cpu-1"
DAY = 86400


@pytest.fixture(scope="module")
def cluster():
    with Lab([HostSpec("cp-1"), HostSpec(IDLE), HostSpec(BUSY, "l40s")], versions=UPGRADE) as lab:
        yield Cluster(lab)


@pytest.fixture(scope="module", autouse=True)
def settings(cluster):
    cards = {"device": "l40s", "count": 2, "sharing": "exclusive"}
    settings = {
        "kubernetes": {"version": OLD, "apiAddress": cluster.lab.spare_address()},
        "addons": FEW_ADD_ONS,
        "namespaces": {"team": {}},
        "pools": {
            "control": {"role": "control-plane", "nodes": cluster.nodes("cp-1")},
            "cpu": {"nodes": cluster.nodes(IDLE)},
            "gpu": {"gpu": cards, "nodes": cluster.nodes(BUSY)},
        },
    }
    apply(cluster, settings)
    cluster.fetch_kubeconfig()
    return settings


def test_a_busy_worker_keeps_its_kubelet_and_upgrades_itself_after_its_job(cluster, settings):
    training = Job(cluster, "training", BUSY, cards=1)
    settings["kubernetes"]["version"] = NEW

    apply(cluster, settings)

    await_that(cluster, lambda: out_now(cluster) == {BUSY}, "the busy node's cordon")
    assert versions(cluster) == {"cp-1": NEW, IDLE: NEW, BUSY: OLD}
    assert answer(cluster, "status")[1]["problems"] == []

    training.finish_untouched()

    await_that(cluster, lambda: not deferred(cluster), "the node's own turn")
    assert (set(versions(cluster).values()), out_now(cluster), cluster.planned()) == ({NEW}, set(), {})
    assert fetch_by_name(cluster, BUSY, IDLE) == "hello"
    Job(cluster, "tuning", BUSY, cards=1).finish_untouched()


def test_an_idle_node_stays_in_service_and_unchanged_until_the_window_is_open(cluster, settings):
    day = time.strftime("%a", time.gmtime(time.time() + 3 * DAY))
    settings["maintenance"] = {"window": f"{day} 02:00-03:00"}
    settings["pools"]["cpu"]["kubelet"] = OWN_CORES

    with history(cluster, "nodes") as states:
        apply(cluster, settings)
        await_that(cluster, lambda: "window" in deferred(cluster).get(IDLE, ""), "the node's own look")

    assert (order_out(states), has_own_cores(cluster, IDLE), cluster.planned()) == ([], False, {})

    del settings["maintenance"]
    apply(cluster, settings)

    await_that(cluster, lambda: not deferred(cluster), "the change")
    assert (has_own_cores(cluster, IDLE), out_now(cluster), cluster.planned()) == (True, set(), {})


def test_a_busy_control_plane_changes_by_itself_after_the_other_two(cluster, settings):
    control, more = settings["pools"]["control"], ("cp-2", "cp-3")
    for name in more:
        cluster.lab.add(HostSpec(name))
    control["nodes"] |= cluster.nodes(*more)
    apply(cluster, settings)
    tolerations = [{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}]
    report = Job(cluster, "report", "cp-1", namespace="default", tolerations=tolerations)
    control["kubelet"] = OWN_CORES

    with history(cluster, "nodes") as states:
        apply(cluster, settings)
        await_that(cluster, lambda: deferred(cluster) == {"cp-1": BEHIND_WORK}, "the wait for the job")
        assert [has_own_cores(cluster, name) for name in ("cp-1", *more)] == [False, True, True]

        report.finish_untouched()

        await_that(cluster, lambda: not deferred(cluster), "the control plane's own turn")

    assert (has_own_cores(cluster, "cp-1"), most_out(states), out_now(cluster)) == (True, 1, set())
    assert etcd_members(cluster.lab.hosts["cp-1"]) == {"cp-1", *more}
    assert cluster.planned() == {}
