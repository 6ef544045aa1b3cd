"""`gpucluster health`, `release` and `report`: a GPU node's faults, and what follows them."""

import io
import json
import tarfile
import time
from pathlib import Path
from typing import Annotated

import typer

from ..agent.contract import requests
from ..agent.contract.health import trouble_of
from ..config.problems import printable
from .files import write_private
from .node_names import NodeArgument, NodesArgument, gpu_nodes, project_and_name, project_and_names
from .stacks import FINDING, JsonOption, StackOption, progress, stop


def health(nodes: NodesArgument = None, stack: StackOption = None, as_json: JsonOption = False) -> None:
    """Show each card and port with its faults, and what happens next."""
    # These are slow to import, and `validate` must start quickly.
    from ..health import words
    from ..nodes.tasks.hosts import answers, failures
    from .console import show_table

    project, names = project_and_names(nodes or [], stack)
    chosen = gpu_nodes(project.settings, names)
    parked = {} if names else {node.name: node.parked_for for node in chosen if node.parked}
    outcomes = project.ask(
        (node for node in chosen if node.name not in parked), requests.HEALTH, project.about
    )
    hosts, unheard = answers(outcomes), failures(outcomes).splitlines()
    if as_json:
        typer.echo(json.dumps({"nodes": hosts, "parked": parked, "unreachable": unheard}, indent=2))
    else:
        show_table(words.HEAD, (row for name, host in hosts.items() for row in words.rows(name, host)))
        lines = [line for host in hosts.values() for line in words.details(host)] if len(names) == 1 else []
        lines += [f"{name} is parked{f': {why}' if why else ''}." for name, why in parked.items()]
        typer.echo("\n".join(map(printable, ["", *lines, *words.next_steps(hosts), *unheard])))
    raise typer.Exit(FINDING if unheard or any(map(trouble_of, hosts.values())) else 0)


def release(node: NodeArgument, stack: StackOption = None, as_json: JsonOption = False) -> None:
    """After service: test a node, and return it if it passes."""
    from ..nodes.tasks.hosts import answers, failures

    project, name = project_and_name(node, stack)
    [chosen] = gpu_nodes(project.settings, [name])
    progress(f"{name}: testing. The test goes on if this command is ended.")
    outcomes = project.ask([chosen], requests.RELEASE, project.about)
    if failure := failures(outcomes):
        stop(f"{printable(failure)}\nSee `gpucluster health {name}`.", FINDING)
    found = answers(outcomes)[name]
    outcome = "passed its test, and stays parked." if chosen.parked else "passed its test, and is released."
    trouble = trouble_of(found)
    typer.echo(json.dumps(found, indent=2) if as_json else printable(f"{name}: {trouble or outcome}"))
    raise typer.Exit(FINDING if trouble else 0)


def report(
    node: NodeArgument,
    stack: StackOption = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: NODE-TIME.tar.gz.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Write one archive about a node's hardware, for its vendor. It contains no secret."""
    from ..nodes.tasks.hosts import answers, failures

    project, name = project_and_name(node, stack)
    outcomes = project.ask(gpu_nodes(project.settings, [name]), requests.REPORT, project.about)
    if failure := failures(outcomes):
        stop(printable(failure), FINDING)
    files, folder = answers(outcomes)[name], f"{name}-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}"
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for file, text in files.items():
            entry, content = tarfile.TarInfo(f"{folder}/{Path(file).name}"), text.encode(errors="replace")
            entry.size, entry.mtime = len(content), int(time.time())
            archive.addfile(entry, io.BytesIO(content))
    write_private(path := output or Path(f"{folder}.tar.gz"), packed.getvalue())
    listing = {"archive": str(path), "files": sorted(files)}
    typer.echo(json.dumps(listing, indent=2) if as_json else f"Wrote {path}: {', '.join(sorted(files))}.")
