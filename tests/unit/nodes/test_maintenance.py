"""The settings for maintenance, and what the program and the commands say of long jobs."""

import copy
import json
from types import SimpleNamespace

import pytest

from components.agent.contract.deferral import BEHIND_A_FAILURE, BEHIND_WORK, DEFERRED, FAILED_TURN
from components.assembly.features import all_installs
from components.config.loading.load import load_settings
from components.config.modes import MODE_LABEL
from components.kube.charts import Chart
from components.nodes.requests.member import Additions, member_spec
from components.nodes.run import start, survey
from components.nodes.tasks import rollouts, verify
from components.plan.fingerprint import fingerprint
from components.plan.model import Item, Plan
from components.plan.render import as_text
from components.plan.work import add_work
from components.status import deferrals
from components.status.report import NodeStatus, Status

from ..config.files import findings
from ..engine import example, run
from ..stacks import node_of, stack_of
from .fake_cluster import NODES, FakeCluster

ONE_NODE = "pools: {all: {nodes: {a: 192.0.2.11}}}\n"
JOB = "the job team/job-on-cpu-1 (since 2026-12-24 18:00 UTC)"


@pytest.fixture
def api():
    api = FakeCluster()
    api.items = lambda path: api.get(path)["items"]
    api.node = api.add_node("cpu-1")
    api.node["status"]["allocatable"] = {}
    for kind, day in (("vm", 26), ("job", 24), ("service", 20)):
        api.add_work("cpu-1", kind)["status"]["startTime"] = f"2026-12-{day}T18:00:00Z"
    return api


def defer(api, behind=BEHIND_WORK):
    note = {"change": "a new driver", "since": 0, "behind": behind}
    api.node["metadata"]["annotations"][DEFERRED] = json.dumps(note)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("maintenance: {maxUnavailable: 0}", "set its `hold`"),
        ("maintenance: {maxUnavailable: 101%}", "1% to 100%"),
        ("maintenance: {window: weekends}", "needs days, and then two times"),
        ("maintenance: {window: 'Sab 01:00-02:00'}", '"Sab" is not a day'),
        ("maintenance: {window: 'Sat 25:00-02:00'}", "25:00 is not a time"),
        ("maintenance: {window: 'Sat 02:00-02:00'}", "00:00-24:00"),
        ("maintenance: {window: 'Sat 01:00-02:00 Europe/Berln'}", "Did you mean Europe/Berlin?"),
    ],
)
def test_a_wrong_setting_is_refused_with_its_fix(text, words):
    [found] = findings(ONE_NODE + text)
    assert words in str(found)


def test_control_planes_have_no_limit_of_their_own():
    [found] = findings("pools: {all: {maxUnavailable: 2, nodes: {a: 192.0.2.11}}}")
    assert "one at a time" in str(found)


def test_a_new_node_does_not_change_the_request_of_a_node_whose_limit_is_a_share():
    def limits(count):
        workers = {f"cpu-{n}": f"192.0.2.{20 + n}" for n in range(1, count)}
        pools = {
            "control": {"role": "control-plane", "nodes": {"cp-1": "192.0.2.11"}},
            "cpu": {"maxUnavailable": "50%", "nodes": workers},
        }
        stack = stack_of(pools=pools, maintenance={"whenBusy": "wait", "window": "sat 1:00-2:00"})
        return member_spec(stack, node_of(stack, "cpu-1"), Additions(), {"cluster": "prod"})["maintenance"]

    wanted = {"maxUnavailable": "50%", "pool": "cpu", "waits": True, "window": "Sat 01:00-02:00 UTC"}
    assert limits(3) == limits(9) and wanted.items() <= limits(3).items()


def test_the_plan_lists_the_work_on_a_node_that_may_be_drained_and_its_approval_stands(api):
    plan = Plan("prod", nodes=[Item("cpu-1", "changes", ["drain"], disrupts=True)], changes=1)
    approved = fingerprint(plan)

    add_work(plan, stack_of(), api)

    assert plan.work == {"cpu-1": [JOB, "the VM team/vm-on-cpu-1 (since 2026-12-26 18:00 UTC)"]}
    assert JOB in as_text(plan) and "by itself" in as_text(plan) and fingerprint(plan) == approved


def test_the_plan_lists_no_work_for_a_restart(api):
    plan = Plan("prod", nodes=[Item("cpu-1", "changes", ["restart"], disrupts=True)], changes=1)
    add_work(plan, stack_of(), api)
    assert plan.work == {}


def test_the_plan_says_that_a_failed_change_is_tried_again(api):
    defer(api, BEHIND_A_FAILURE)
    plan = Plan("prod", checked=["cpu-1"], changes=1)

    add_work(plan, stack_of(), api)

    assert plan.disrupts and not plan.checked and "cpu-1 failed in its deferred change" in as_text(plan)


def test_the_end_of_a_run_lists_a_deferred_node_and_does_not_wait_for_its_new_devices(api):
    defer(api)
    assert f"It waits for {JOB}" in verify._await_nodes(api, {"cpu-1": {"rdma/hca": 8}})["cpu-1"]


@pytest.mark.parametrize(("behind", "is_a_problem"), [(BEHIND_WORK, False), (BEHIND_A_FAILURE, True)])
def test_status_calls_only_a_failed_change_a_problem(api, behind, is_a_problem):
    defer(api, behind)
    status = Status("prod", [NodeStatus("cpu-1", "cpu", None, "cordoned", 0, deferred={"behind": behind})])

    deferrals.add_to(status, api, SimpleNamespace(nodes={"cpu-1": api.node}))

    [line] = status.problems if is_a_problem else status.notes
    assert "a new driver" in line and (JOB in line) != is_a_problem


@pytest.mark.usefixtures("offline")
@pytest.mark.parametrize("node", ["h100-01", "l40s-01"])
def test_parking_a_node_changes_no_chart(node):
    def charts(settings):
        return [item for item in all_installs(load_settings(settings).stack) if isinstance(item, Chart)]

    parked = copy.deepcopy(before := example("mixed"))
    [nodes] = (pool["nodes"] for pool in parked["pools"].values() if node in pool["nodes"])
    nodes[node] = ({"address": nodes[node]} if isinstance(nodes[node], str) else nodes[node]) | {
        "parked": True
    }

    assert charts(parked) == charts(before) and {"hami", "gpu-operator"} <= {
        c.release for c in charts(before)
    }


@pytest.mark.parametrize(
    ("active", "own", "limit"), [([], [], 2), (["cpu-1"], [], 1), ([], ["hami", "gpuOperator"], 5)]
)
def test_the_gpu_add_ons_roll_past_parked_nodes_unless_the_user_set_the_limit(api, active, own, limit):
    api.node["metadata"]["labels"][MODE_LABEL] = "hami"
    of_hami, of_operator = {"maxUnavailable": 5}, {"maxUnavailable": "5"}
    plugin = {"metadata": {"name": "plugin"}, "spec": {"updateStrategy": {"rollingUpdate": of_hami}}}
    plugin["spec"]["selector"] = {"matchLabels": {"app.kubernetes.io/component": "hami-device-plugin"}}
    api.add(f"/apis/apps/v1/namespaces/{rollouts.HAMI.namespace}/daemonsets", plugin)
    policy = {"metadata": {"name": "cluster-policy"}, "spec": {"daemonsets": {"rollingUpdate": of_operator}}}
    api.add("/apis/nvidia.com/v1/clusterpolicies", policy)

    rollouts.widen_for_gpu_nodes(api, api.get(NODES)["items"], active, own)

    assert (of_hami, of_operator) == ({"maxUnavailable": limit}, {"maxUnavailable": str(limit)})


def test_the_start_of_a_run_names_what_parking_waits_for_unless_the_node_is_off(api):
    parked = {"nodes": {"cpu-1": {"address": "192.0.2.21", "parked": True}}}
    stack = stack_of(
        pools={"control": {"role": "control-plane", "nodes": {"a": "192.0.2.11"}}, "cpu": parked}
    )

    assert survey._work_on_parked_nodes(api, stack, [api.node])["cpu-1"].startswith(JOB)
    api.node["status"]["conditions"][0]["status"] = "Unknown"
    assert survey._work_on_parked_nodes(api, stack, [api.node]) == {}


@pytest.mark.usefixtures("offline")
def test_a_failed_turn_runs_the_commands_of_that_node_alone_again(monkeypatch):
    def commands(*nodes):
        monkeypatch.setattr(start, "survey", lambda *_: survey.Survey(nodes=nodes))
        return {
            name: (inputs.get("create"), inputs.get("stdin"))
            for (name, _), inputs in run(
                example("mixed") | {"namespaces": {}, "platforms": []}
            ).inputs.items()
        }

    before = commands()
    after = commands({"metadata": {"name": "l40s-01", "annotations": {FAILED_TURN: "17"}}})

    assert {name for name in before if before[name] != after[name]} == {"l40s-01-edit"}
