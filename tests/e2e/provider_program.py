"""The Pulumi program of the provider's conformance tests: it declares what resources.json lists."""

import json
from pathlib import Path

import pulumi
from pulumi_command import local, remote

KINDS = {"local": local.Command, "remote": remote.Command, "copy": remote.CopyToRemote}
SPECS = json.loads(Path("resources.json").read_text())
declared = {}


async def record(args):
    with Path("hooks.jsonl").open("a") as calls:
        print(
            json.dumps({"name": args.name, "on": args.failed_operation, "errors": list(args.errors)}),
            file=calls,
        )
    return len(args.errors) <= SPECS[args.name].get("retries", 0)


def resolve(value):
    match value:
        case {"secret": inner}:
            return pulumi.Output.secret(inner)
        case {"stdout_of": name}:
            return declared[name].stdout
        case {"text": text}:
            return pulumi.StringAsset(text)
        case {"file": path}:
            return pulumi.FileAsset(path)
    return value


def note_preview(resource):
    """`apply` runs during a preview only for a value that is known."""
    resource.stdout.apply(lambda _: pulumi.log.warn("stdout is known", resource))


hooks = pulumi.ResourceHookBinding(on_error=[pulumi.ErrorHook("record", record)])
for name, spec in SPECS.items():
    inputs = {key: resolve(value) for key, value in spec["inputs"].items()}
    timeouts = pulumi.CustomTimeouts(create=spec["timeout"]) if "timeout" in spec else None
    options = pulumi.ResourceOptions(hooks=hooks, custom_timeouts=timeouts)
    declared[name] = KINDS[spec["kind"]](name, **inputs, opts=options)
    if pulumi.runtime.is_dry_run() and spec["kind"] != "copy":
        note_preview(declared[name])
