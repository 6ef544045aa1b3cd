"""Each example stack under Pulumi's mocks. Names and types are in users' state, so they are pinned."""

import asyncio
import json
from datetime import datetime, timezone
from pathlib import Path
from unittest.mock import Mock

import pulumi
import pytest
import yaml

from components.cluster import GpuCluster
from components.config.load import load_settings
from components.nodes import fleet
from components.nodes.pki import Identity
from lab.simulated import publish

EXAMPLES = Path(__file__).parents[2] / "stacks"
EXPECTED = Path(__file__).with_name("expected")
NAMES = sorted(path.name.split(".")[1] for path in EXAMPLES.glob("Pulumi.*.yaml"))
IDENTITY = json.dumps(Identity.generate(datetime.now(timezone.utc)).files)


class Engine(pulumi.runtime.Mocks):
    def __init__(self):
        self.inputs, self.options, self.types = {}, {}, {}

    def new_resource(self, args):
        self.inputs[args.name, args.typ] = args.inputs
        return args.name, args.inputs | {"stdout": IDENTITY if args.name.endswith("identity") else ""}

    def call(self, args):
        return {}

    def see(self, args):
        self.options[args.name] = args.opts
        self.types[args.resource] = [*self.types.get(args.opts.parent, []), args.type_]

    def urns(self):
        return sorted(f"{'$'.join(types)}::{resource._name}" for resource, types in self.types.items())

    def waits_for(self, name):
        direct = {resource._name for resource in self.options[name].depends_on or []}
        return direct.union(*map(self.waits_for, direct))


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(fleet, "ApiClient", Mock())
    publish(tmp_path)


def example(name):
    config = yaml.safe_load((EXAMPLES / f"Pulumi.{name}.yaml").read_text())["config"]
    sources = {addon: {"source": f"manifests/{addon}-operator.yaml"} for addon in ("kubevirt", "cdi")}
    return {key.removeprefix("gpucluster:"): value for key, value in config.items()} | {"addons": sources}


def run(settings, name="cluster"):
    engine = Engine()
    asyncio.set_event_loop(asyncio.new_event_loop())
    pulumi.runtime.set_mocks(engine, preview=False)

    @pulumi.runtime.test
    def program():
        options = pulumi.ResourceOptions(transformations=[engine.see])
        engine.outputs = GpuCluster(name, load_settings(settings).stack, options).outputs

    program()
    return engine


@pytest.mark.parametrize("name", NAMES)
def test_an_example_keeps_its_resource_names_and_types(name):
    assert run(example(name)).urns() == (EXPECTED / f"{name}.urns").read_text().splitlines()


def test_the_outputs_keep_their_shape():
    outputs = run(example("mixed")).outputs.model_dump(by_alias=True, exclude_none=True)
    assert outputs == yaml.safe_load((EXPECTED / "mixed.outputs.yaml").read_text())


def test_control_planes_join_in_series_and_nothing_in_the_cluster_waits_for_a_worker():
    engine = run(example("passthrough"))

    assert {"cp-1-member", "cp-2-member"} <= engine.waits_for("cp-3-member")
    assert "cp-3-member" in engine.waits_for("h100-01-member")
    assert engine.waits_for("h100-01-prepare") == {"h100-01-agent", "h100-01-secrets"}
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
    assert changed == {"roster", "labels", "teardown", "verify", "hami-node-config"}
    assert len(after) - len(before) == 6


def test_no_remote_command_can_reset_a_host_by_being_replaced():
    commands = [
        inputs
        for (_, kind), inputs in run(example("mixed")).inputs.items()
        if kind.endswith("remote:Command")
    ]

    assert len(commands) == 12
    assert not any({"delete", "triggers", "environment"} & set(inputs) for inputs in commands)


def test_two_clusters_fit_in_one_program():
    names = [set(run(example("mixed"), name).options) for name in ("cluster", "east")]
    assert names[0] & names[1] == set()


def test_a_destroy_meets_protection_before_any_add_on_even_if_no_worker_joined():
    engine = run(example("mixed"))

    assert engine.options["protection"].protect
    assert engine.waits_for("protection") == {
        *("pod-network", "workloads", "local-path", "container-gpus", "virtual-machines")
    }
