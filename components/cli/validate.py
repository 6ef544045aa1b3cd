"""`gpucluster validate`: checks a stack file as a preview would, but without Pulumi or a network."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import typer

from ..config.host_keys.hops import hops_of, pinned_keys
from ..config.host_keys.pins import pin_file, read_pins
from ..config.loading.findings import Finding
from ..config.loading.load import InvalidStack, load_file
from ..config.model.stack import Stack
from ..config.problems import listed, shown
from .stacks import BAD_INPUT, FileArgument, JsonOption, StackFileOption, project_of, stack_file

_FROM_THE_PROJECT = "Paths start at the folder of Pulumi.yaml."


def validate(file: FileArgument = None, stack: StackFileOption = None, as_json: JsonOption = False) -> None:
    """Check a stack file offline, and list all its errors with their lines."""
    path = stack_file(file, stack)
    try:
        loaded = load_file(path)
        warnings = [*loaded.findings, *_unpinned(path, loaded.stack)]
        _read_own_add_ons(path, loaded.stack)
    except InvalidStack as invalid:
        if as_json:
            _print_json(path, invalid.errors, invalid.warnings)
        else:
            typer.echo(str(invalid), err=True)
        raise typer.Exit(BAD_INPUT) from None
    if as_json:
        _print_json(path, [], warnings)
        return
    for warning in warnings:
        typer.echo(f"warning: {warning}\n", err=True)
    typer.echo(f"{path} is valid: {_summary(loaded.stack)}.")


def _read_own_add_ons(path: Path, stack: Stack) -> None:
    faults = [
        Finding(
            None, None, f"charts.{name}.source", f"{shown(chart.source)} does not exist.", _FROM_THE_PROJECT
        )
        for name, chart in stack.charts.items()
        if not (chart.is_remote or (project_of(path) / chart.source).exists())
    ]
    if stack.manifests:
        # These are slow to import, and `validate` must start quickly.
        from ..kube.own.manifest_file import BadManifests
        from ..kube.own.manifest_sources import manifest_files

        try:
            manifest_files(stack, None, project_of(path))
        except BadManifests as bad:
            faults += bad.findings
    if faults:
        raise InvalidStack(str(path), faults)


def _unpinned(path: Path, stack: Stack) -> Iterator[Finding]:
    """Warns about hosts without a pinned key.

    This is not an error, because a file is validated before its hosts are read, and known_hosts may have the
    keys.
    """
    hops = hops_of(stack)
    pinned = pinned_keys(hops, read_pins(pin_file(path)))
    needing = (name for name, hop in hops.items() if not (hop.parked or hop.login.trust_first_contact))
    if missing := [name for name in needing if name not in pinned]:
        found = f"no host key is pinned for {listed(missing)}. A preview refuses hosts with unknown keys."
        yield Finding(str(path), None, "", found, "Run `gpucluster trust`.", warning=True)


def _summary(stack: Stack) -> str:
    gpus = sum(node.pool.gpu.count for node in stack.nodes if node.pool.gpu)
    counts = {"node": len(stack.nodes), "control plane": len(stack.control_planes), "GPU": gpus}
    parts = (f"1 {what}" if count == 1 else f"{count} {what}s" for what, count in counts.items())
    return f"Kubernetes {stack.kubernetes.version}, {', '.join(parts)}"


def _print_json(path: Path, errors: list[Finding], warnings: list[Finding]) -> None:
    def entries(findings: list[Finding]) -> list[dict[str, object]]:
        """`file` is given only for a finding in a manifest."""
        return [
            {
                key: value
                for key, value in asdict(one).items()
                if key != "warning" and (key, value) != ("file", str(path))
            }
            for one in findings
        ]

    result = {
        "file": str(path),
        "valid": not errors,
        "errors": entries(errors),
        "warnings": entries(warnings),
    }
    typer.echo(json.dumps(result, indent=2))
