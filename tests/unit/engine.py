"""A whole cluster under Pulumi's mocks."""

import asyncio
import json
from datetime import datetime, timezone
from pathlib import Path
from unittest.mock import patch

import pulumi
import yaml

from components.cluster import GpuCluster
from components.config.loading.load import load_settings
from components.nodes.identity.pki import Identity
from components.nodes.run.claims import Claims

from ..manifests import SOURCES

EXAMPLES = Path(__file__).parents[2] / "stacks"
NAMES = sorted(path.name.split(".")[1] for path in EXAMPLES.glob("Pulumi.*.yaml"))
IDENTITY = json.dumps(Identity.generate(datetime.now(timezone.utc)).files)


class Engine(pulumi.runtime.Mocks):
    def __init__(self):
        self.inputs, self.options, self.types = {}, {}, {}
        self.claims = {}  # What the hook before each `prepare` command would send to its host.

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

    def _after(self, name):
        return map(_resolved, _resolved(self.options[name].depends_on or []))

    def waits_for(self, name):
        found, pending = set(), {name}
        while pending:  # A release is named like its namespace, so names can go round in a circle.
            pending = {after._name for key in pending for after in self._after(key)} - found
            found |= pending
        return found


def _resolved(value):
    return value._data.result().value if isinstance(value, pulumi.Output) else value


def example(name):
    config = yaml.safe_load((EXAMPLES / f"Pulumi.{name}.yaml").read_text())["config"]
    return {key.removeprefix("gpucluster:"): value for key, value in config.items()} | {
        "addons": dict(SOURCES)
    }


def run(settings, name="cluster"):
    engine = Engine()
    asyncio.set_event_loop(asyncio.new_event_loop())
    pulumi.runtime.set_mocks(engine, preview=False)

    @pulumi.runtime.test
    def program():
        options = pulumi.ResourceOptions(transformations=[engine.see])
        engine.outputs = GpuCluster(name, load_settings(settings).stack, options).outputs

    def expect(_, host, __, request):
        request.apply(lambda known: engine.claims.update({f"{host}-claim": known}))

    with patch.object(Claims, "expect", expect):
        program()
    return engine
