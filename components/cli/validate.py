"""`gpucluster validate`: a preview's verdict on a stack file, without Pulumi or a network."""

import json
from dataclasses import asdict
from pathlib import Path

import typer

from ..config.findings import Finding
from ..config.load import InvalidStack, load_file
from ..config.stack import Stack
from .stacks import BAD_INPUT, FileArgument, JsonOption, StackFileOption, stack_file


def validate(file: FileArgument = None, stack: StackFileOption = None, as_json: JsonOption = False) -> None:
    """Check a stack file offline, and list all its errors with their lines."""
    path = stack_file(file, stack)
    try:
        loaded = load_file(path)
    except InvalidStack as invalid:
        if as_json:
            _print_json(path, invalid.errors, invalid.warnings)
        else:
            typer.echo(str(invalid), err=True)
        raise typer.Exit(BAD_INPUT) from None
    if as_json:
        _print_json(path, [], loaded.findings)
        return
    for warning in loaded.warnings:
        typer.echo(f"warning: {warning}\n", err=True)
    typer.echo(f"{path} is valid: {_summary(loaded.stack)}.")


def _summary(stack: Stack) -> str:
    gpus = sum(node.pool.gpu.count for node in stack.nodes if node.pool.gpu)
    counts = {"node": len(stack.nodes), "control plane": len(stack.control_planes), "GPU": gpus}
    parts = (f"{count} {what}{'s' * (count != 1)}" for what, count in counts.items())
    return f"Kubernetes {stack.kubernetes.version}, {', '.join(parts)}"


def _print_json(path: Path, errors: list[Finding], warnings: list[Finding]) -> None:
    def entries(findings: list[Finding]) -> list[dict[str, object]]:
        return [{key: asdict(one)[key] for key in ("line", "key", "found", "fix")} for one in findings]

    result = {
        "file": str(path),
        "valid": not errors,
        "errors": entries(errors),
        "warnings": entries(warnings),
    }
    typer.echo(json.dumps(result, indent=2))
