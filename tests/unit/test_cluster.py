"""Each example stack under Pulumi's mocks. Names and types are in users' state, so they are pinned."""

import json
from pathlib import Path

import asyncssh
import pytest
from pulumi.runtime.rpc import is_rpc_secret
from pydantic import SecretStr

from components.config.modes import MODE_LABEL
from components.nodes import local_commands
from components.nodes.membership.departures import Departure
from components.nodes.run import start
from components.nodes.run.survey import Survey

from .engine import NAMES, example, run
from .pinned import assert_lines, assert_yaml

EXPECTED = Path(__file__).with_name("expected")
pytestmark = pytest.mark.usefixtures("offline")


@pytest.mark.parametrize("name", NAMES)
def test_an_example_keeps_its_expected_resource_names_and_types(name):
    assert_lines(EXPECTED / f"{name}.urns", run(example(name)).urns())


def test_the_outputs_keep_their_expected_shape():
    outputs = run(example("mixed")).outputs.model_dump(by_alias=True, exclude_none=True)
    assert_yaml(EXPECTED / "mixed.outputs.yaml", outputs)


def test_control_planes_join_in_series_and_nothing_in_the_cluster_waits_for_a_worker():
    engine = run(example("passthrough"))

    assert {"cp-1-member", "cp-2-member"} <= engine.waits_for("cp-3-member")
    assert "cp-3-member" in engine.waits_for("h100-01-member")
    assert engine.waits_for("h100-01-prepare") == {"h100-01-edit"}
    waiting = {name for name in engine.options if "h100-01-member" in engine.waits_for(name)}
    assert waiting == {"labels", "verify"}


def test_a_new_worker_changes_only_the_lists_that_name_it():
    settings = example("hami")
    before = run(settings).inputs
    settings["pools"]["inference"]["nodes"]["l40s-00"] = "192.0.2.30"
    after = run(settings).inputs

    def plain(inputs):
        return json.dumps(inputs, default=lambda asset: asset.path, sort_keys=True)

    changed = {key[0] for key in before if plain(before[key]) != plain(after[key])}
    assert changed == {"edit", "roster", "labels", "teardown", "verify", "hami-node-config"}
    assert len(after) - len(before) == 5


def test_a_new_release_counts_as_an_edit_so_that_its_add_ons_are_checked(tmp_path, monkeypatch):
    monkeypatch.setattr(local_commands, "_PROGRAM", tmp_path)

    def stamp_with(source):
        (tmp_path / "versions.py").write_text(source)
        return run(example("hami")).inputs["edit", "command:local:Command"]["stdin"]

    assert stamp_with("PLUGIN = 1") == stamp_with("PLUGIN = 1") != stamp_with("PLUGIN = 2")


def test_no_remote_command_can_reset_a_host_by_being_replaced():
    commands = [
        inputs
        for (_, kind), inputs in run(example("mixed")).inputs.items()
        if kind.endswith("remote:Command")
    ]

    assert len(commands) == 8
    assert not any({"delete", "triggers", "environment"} & set(inputs) for inputs in commands)


def test_two_clusters_fit_in_one_program():
    names = [set(run(example("mixed"), name).options) for name in ("cluster", "east")]
    assert names[0] & names[1] == set()


def test_a_destroy_meets_protection_before_any_add_on_even_if_no_worker_joined():
    engine = run(example("mixed"))

    assert engine.options["protection"].protect
    assert engine.waits_for("protection") == {
        "monitoring",
        "add-on-policies",
        *("pod-network", "workloads", "local-path", "container-gpus", "virtual-machines"),
    }


def test_exports_are_withdrawn_only_after_the_removal_and_before_the_run_is_verified():
    engine = run(example("storage-network"))
    withdrawals = {name for name in engine.options if name.endswith("-withdraw")}

    assert "nas-1-withdraw" in withdrawals <= engine.waits_for("verify")
    assert all("roster" in engine.waits_for(name) for name in withdrawals)


@pytest.mark.parametrize(("mode", "waits"), [("passthrough", True), ("hami", False)])
def test_the_add_ons_keep_serving_a_mode_until_its_last_node_is_empty(monkeypatch, mode, waits):
    leaving = Departure({"metadata": {"name": "old", "labels": {MODE_LABEL: mode}}}, jobs=["team/job"])
    monkeypatch.setattr(start, "survey", lambda *_: Survey(leaving=[leaving], trouble=None))

    assert ("roster" in run(example("hami")).waits_for("hami")) is waits


def test_a_destroy_of_one_node_and_its_dependents_does_not_reach_the_teardown():
    assert run(example("mixed")).waits_for("teardown") <= {"identity"}


@pytest.mark.parametrize("has_key", [False, True])
def test_a_nodes_removal_stores_a_secret_only_if_its_login_has_a_key(has_key):
    key = SecretStr(asyncssh.generate_private_key("ssh-ed25519").export_private_key().decode())
    settings = example("passthrough")
    settings["ssh"] = settings.get("ssh", {}) | ({"privateKey": key} if has_key else {})

    environment = run(settings).inputs["h100-01-leave", "command:local:Command"]["environment"]

    assert any(map(is_rpc_secret, (environment, *environment.values()))) == has_key
    assert ("PRIVATE KEY" in json.dumps(environment)) == has_key
