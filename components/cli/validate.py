"""`gpucluster validate`: a preview's verdict on a stack file, without Pulumi or a network."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ..config.findings import Finding
from ..config.load import InvalidStack, load_file
from ..config.stack import Stack

_BAD_INPUT = 2


def validate(
    file: Annotated[Path | None, typer.Argument(help="A stack file.", show_default=False)] = None,
    stack: Annotated[
        str | None, typer.Option("--stack", "-s", metavar="STACK", help="Use stacks/Pulumi.STACK.yaml.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Check a stack file offline, and list all its errors with their lines."""
    path = _chosen(file, stack)
    try:
        loaded = load_file(path)
    except InvalidStack as invalid:
        if as_json:
            _print_json(path, invalid.errors, invalid.warnings)
        else:
            typer.echo(str(invalid), err=True)
        raise typer.Exit(_BAD_INPUT) from None
    if as_json:
        _print_json(path, [], loaded.findings)
        return
    for warning in loaded.warnings:
        typer.echo(f"warning: {warning}\n", err=True)
    typer.echo(f"{path} is valid: {_summary(loaded.stack)}.")


def _chosen(file: Path | None, stack: str | None) -> Path:
    if file and not stack:
        return file
    if file or not stack:
        raise typer.BadParameter("give either a stack file or -s STACK.")
    # Like Pulumi, work from any folder of the project, and take `organization/project/stack`.
    name = Path("stacks", f"Pulumi.{stack.rpartition('/')[2]}.yaml")
    root = next((folder for folder in Path.cwd().parents if (folder / "Pulumi.yaml").is_file()), None)
    return root / name if root and not Path("Pulumi.yaml").is_file() else name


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
