"""`gpucluster check`: preflight before the first run, and drift after it."""

import json
from dataclasses import asdict

import typer

from .stacks import FINDING, FileArgument, JsonOption, StackOption


def check(file: FileArgument = None, stack: StackOption = None, as_json: JsonOption = False) -> None:
    """Read every host, and list what would stop `pulumi up` and what has drifted. Changes nothing."""
    # These take long to import, which `validate` must not pay for.
    from ..nodes.checkup import checkup, lines
    from .project import Project

    project = Project(file, stack)
    authority = {"authority": identity.authority if (identity := project.identity) else None}
    outcomes = project.ask(project.active, "inspect", lambda node: project.wanted(node) | authority)
    reports = [
        checkup(node, outcomes[node.name], project.commands.get(f"{node.name}-member"), bool(identity))
        for node in project.active
    ]
    failing = sum(not report.is_fine for report in reports)
    if as_json:
        typer.echo(json.dumps({"fine": not failing, "nodes": list(map(asdict, reports))}, indent=2))
    else:
        typer.echo("\n".join(line for report in reports for line in lines(report)))
        typer.echo(f"{len(reports) - failing} of {len(reports)} hosts are fine. Nothing was changed.")
    raise typer.Exit(FINDING if failing else 0)
