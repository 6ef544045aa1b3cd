import io
import json
import random
import tarfile
from collections import Counter
from pathlib import Path

import pytest
import yaml

from components.config.add_ons.queues import KUEUE
from components.config.derived.queues import CORES, MEMORY, queue_pools, queued_teams
from components.config.model.scalars import resolve
from components.kube.own_kubeconfig import BadKubeconfig, connect
from components.kube.trimmed import trimmed
from components.nodes.requests.api_server import api_server_settings
from components.queues import objects, routing
from components.queues.kueue import configuration, kueue_chart
from components.status.queues import overview
from components.teams import directory, quotas

from ..engine import run
from ..gpu.stacks import EVERY_MODE, findings, pool, settings, stack_of
from ..upstream import defaults_of, unknown_keys, validate

GPU = "nvidia.com/gpu"
WHOLE, VMS = pool("device-plugin"), pool("passthrough")


def team(queue=True, **gpus):
    return {"quota": {"gpus": gpus}, "queue": queue}


def all_objects(stack):
    teams = (name for name, each in stack.namespaces.items() if each.queue)
    return [*objects.shared_objects(stack), *(o for name in teams for o in objects.team_objects(stack, name))]


def figures(stack, name, key="nominalQuota"):
    """By pool and resource, without the zeros of `nominalQuota`."""
    names = {f"{name}.{pool.flavor}".lstrip(".") for pool in queue_pools(stack).values()}
    owners = (
        o for o in all_objects(stack) if o["metadata"]["name"] in names and "resourceGroups" in o["spec"]
    )
    return {
        (flavor["name"].rpartition("-")[0], entry["name"]): int(entry[key])
        for item in owners
        for flavor in item["spec"]["resourceGroups"][0]["flavors"]
        for entry in flavor["resources"]
        if key in entry and (key != "nominalQuota" or entry[key] != "0")
    }


def test_objects_and_values_pass_the_schemas_of_the_pinned_version():
    stack = stack_of(EVERY_MODE, namespaces={"a": team({"borrow": {"shared": 2}}, shared=1), "b": team()})
    chart = kueue_chart(stack)

    for item in all_objects(stack):
        validate(item, "kueue-0.17.8" if item["kind"] in ("Topology", "WorkloadPriorityClass") else "crds")
    assert list(unknown_keys(chart.values, defaults_of(chart), "kueue")) == []


@pytest.mark.parametrize(
    ("manager", "elects"), [({}, False), ({"replicas": 1}, False), ({"replicas": 2}, True), (None, False)]
)
def test_kueue_waits_for_no_lease_unless_the_stack_gives_it_a_second_pod(manager, elects):
    addons = {"kueue": {"values": {"controllerManager": manager}}}
    stack = stack_of(EVERY_MODE, namespaces={"a": team()}, addons=addons)

    assert configuration(stack)["leaderElection"]["leaderElect"] is elects


@pytest.mark.parametrize("seed", range(40))
def test_the_shares_and_what_is_unassigned_come_to_the_pools_capacity(seed):
    dice = random.Random(seed)
    pools = dict(dice.sample(sorted(EVERY_MODE.items()), dice.randint(1, 5)))
    first = dice.choice(sorted(pools))
    teams = {
        name: team(**{each: dice.randint(0, 1) for each in {first, dice.choice(sorted(pools))}})
        for name in "ab"
    }
    stack = stack_of(pools, namespaces=teams)

    total = sum((Counter(figures(stack, name)) for name in ("", "a.services", "b.services")), Counter())

    capacity = {(p.name, name): n for p in queue_pools(stack).values() for name, n in p.capacity.items()}
    assert total == capacity and figures(stack, "a.jobs") == {}
    assert set(figures(stack, "a.services", "borrowingLimit").values()) == {0}


def test_parked_nodes_and_the_quota_of_a_team_without_a_queue_are_not_lent():
    nodes = {"n1": "192.0.2.31", "n2": "192.0.2.32", "n3": {"address": "192.0.2.33", "parked": True}}
    stack = stack_of({"p": WHOLE | {"nodes": nodes}}, namespaces={"a": team(p=1), "b": team(None, p=2)})

    assert figures(stack, "") == {("p", GPU): 1}


def test_a_limit_allows_no_borrowing_in_the_pools_that_it_leaves_out():
    stack = stack_of({"p": WHOLE, "q": WHOLE, "r": WHOLE}, namespaces={"a": team({"borrow": {"q": 2}}, p=1)})

    assert figures(stack, "a", "borrowingLimit") == {("p", GPU): 0, ("q", GPU): 2}


def test_each_size_of_mig_slice_is_counted():
    mig = pool("mig", "h100-sxm", layout={"3g.40gb": 1, "1g.10gb": 4})
    stack = stack_of({"p": mig}, namespaces={"a": team(p=1)})

    assert figures(stack, "a.services") == {
        ("p", "nvidia.com/mig-3g.40gb"): 1,
        ("p", "nvidia.com/mig-1g.10gb"): 4,
    }


@pytest.mark.parametrize(("more", "mib"), [({}, 24_576), ({"gpuMemory": "10Gi"}, 10_240)])
def test_hamis_shares_bring_their_part_of_a_cards_memory(more, mib):
    stack = stack_of({"p": pool()}, namespaces={"a": {"quota": {"gpus": {"p": 5}, **more}, "queue": "yes"}})

    assert figures(stack, "a.services") == {("p", GPU): 5, ("p", f"{MEMORY}-49152"): mib, ("p", CORES): 50}
    assert {each["multiplyBy"] for each in configuration(stack)["resources"]["transformations"]} == {GPU}
    assert quotas.total_limits(stack, stack.namespaces["a"]) == {}


def test_vms_are_not_queued_and_keep_their_fixed_quota():
    stack = stack_of({"p": WHOLE, "v": VMS}, namespaces={"a": team(p=1, v=1)})

    [(resource, most)] = quotas.total_limits(stack, stack.namespaces["a"]).items()

    assert most == "1" and resource.removeprefix("requests.") not in str([*routing.policies(stack)])
    assert resource.removeprefix("requests.") not in str(all_objects(stack))


def test_a_new_topology_gives_new_names_as_kueue_forbids_the_edit():
    def names(**top):
        stack = stack_of({"p": WHOLE | {"labels": {"rack": "1"}}}, namespaces={"a": team(p=1)}, **top)
        return {
            o["metadata"]["name"] for o in all_objects(stack) if o["kind"] in ("Topology", "ResourceFlavor")
        }

    assert names().isdisjoint(names(queues={"topology": ["rack"]}))


@pytest.mark.parametrize(("version", "is_beta"), [("1.34", True), ("1.36", False)])
def test_only_an_older_api_server_gets_flags(version, is_beta):
    stack = stack_of({"p": WHOLE}, namespaces={"a": team(p=1)}, kubernetes={"version": version})

    assert bool(api_server_settings(stack).flags) == is_beta
    assert next(routing.policies(stack))[0]["apiVersion"].endswith("beta1") == is_beta


OWN_GATES = {"cluster": {"apiServer": {"extraArgs": [{"name": "feature-gates", "value": "A=true"}]}}}


@pytest.mark.parametrize(
    ("teams", "top", "found", "is_a_warning"),
    [
        ({"a": team({"borrow": {"v": 1}}, p=1)}, {}, "cannot be borrowed", False),
        ({"a": team(v=1)}, {}, "VMs are not queued", False),
        ({"a": team("sometimes", p=1)}, {}, "neither true, false nor a map", False),
        ({"a": team(p=1)}, {"kubernetes": {"version": "1.33"}}, "1.34 or later", False),
        (
            {"a": team(p=1)},
            {"kubernetes": {"version": "1.35", "patches": OWN_GATES}},
            "need more here",
            False,
        ),
        ({"a": team(p=1)}, {"queues": {"topology": ["rack"]}}, "rack is missing from p-1", False),
        ({"a": team(p=1)}, {"addons": {"kueue": {"version": "0.17.8"}}}, "0.19 or later", False),
        ({"a": team(None, p=1), "b": {}}, {}, "it has no GPU quota", True),
        ({"a": {"queue": True, "quota": {"cpu": 8}}}, {}, "does not count this", True),
    ],
)
def test_what_cannot_work_is_named(teams, top, found, is_a_warning):
    given = findings({"p": WHOLE, "v": VMS}, namespaces=teams, **top)

    assert [each.warning for each in given if found in each.found] == [is_a_warning]


def test_kueue_is_installed_only_for_a_queue_and_new_work_goes_there_only_once_it_is_ready(offline):
    assert "kueue" not in run(settings({"p": WHOLE}, namespaces={"a": team(False, p=1)})).options

    engine = run(settings({"p": WHOLE}, namespaces={"a": team(p=1)}))

    queue = engine.outputs.teams["a"].queue.local_queues["p"]
    before = engine.waits_for("mutatingadmissionpolicybinding-gpucluster-queue-jobs")
    assert {"hand-to-kueue", f"localqueue-a.{queue}", "kueue-available"} <= before
    assert "gpucluster-queue-guard" in engine.waits_for("a.quota")
    assert (
        engine.options[f"clusterqueue-a.{queue}"].retain_on_delete
        and engine.options["kueue"].retain_on_delete
    )


def test_the_chart_loses_its_api_service_the_same_way_each_time(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tarfile.open("chart.tgz", "w:gz") as archive:
        for name in ("kueue/Chart.yaml", "kueue/templates/visibility/a.yaml", "kueue/templates/b.yaml"):
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())

    path = trimmed("chart.tgz", KUEUE.pin, "templates/visibility/")

    assert path == trimmed("chart.tgz", KUEUE.pin, "templates/visibility/")
    with tarfile.open(path) as archive:
        assert archive.getnames() == ["kueue/Chart.yaml", "kueue/templates/b.yaml"]


def test_a_team_is_shown_only_its_own_pools():
    stack = stack_of({"p": WHOLE, "q": WHOLE, "v": VMS}, namespaces={"a": team(None, p=1, v=2, q=0)})

    entries = {key: yaml.safe_load(text) for key, text in directory.entries(stack, "a").items()}

    assert {name: entry["quota"] for name, entry in entries["pools"].items()} == {"p": 1, "v": 2}
    assert entries["storageClasses"] == {"local-path": {"default": True}}


def test_a_team_that_spoils_its_config_map_hides_nothing_of_the_others():
    stack = stack_of({"p": WHOLE}, namespaces={"a": team(p=1)})
    spoilt = [
        {"metadata": {"namespace": "b"}, "data": {"pools": text}} for text in ("[", "7", "p: {queue: 1}")
    ]

    found = overview([*spoilt, {"metadata": {"namespace": "a"}, "data": directory.entries(stack, "a")}], [])

    assert [(each.team, each.share) for each in found.shares] == [("a", {GPU: 1})]


@pytest.mark.parametrize("content", [b"", b"[", b"\xff\xfe\x00", b"current-context: x\ncontexts: []"])
def test_a_bad_kubeconfig_is_refused(tmp_path, content):
    (tmp_path / "config").write_bytes(content)

    with pytest.raises(BadKubeconfig, match="current context"):
        connect(tmp_path / "config")


@pytest.mark.parametrize(("word", "is_on"), [("True", True), ("TRUE", True), ("yes", True), ("False", False)])
def test_the_short_form_is_read_as_any_other_switch(word, is_on):
    stack = stack_of({"p": WHOLE}, namespaces={"a": team(resolve(word), p=1)})

    assert bool(queued_teams(stack)) is is_on


def test_an_editor_accepts_the_short_form():
    schema = json.loads(Path("docs/stack.schema.json").read_text())

    assert "boolean" in schema["$defs"]["Queue"]["type"]
