"""`gpucluster verify`: tests that the cluster provides what the stack file describes."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ..config.versions import GPU_PROBE_IMAGE, NCCL_IMAGE
from .files import write_text
from .node_names import named
from .stacks import BAD_INPUT, FINDING, FileArgument, JsonOption, StackOption, progress, stop


def verify(
    file: FileArgument = None,
    stack: StackOption = None,
    node: Annotated[list[str] | None, typer.Option(help="Only this node, or this pool. Repeatable.")] = None,
    work: Annotated[bool, typer.Option(help="Run pods and VMs. Without it, only look.")] = True,
    nccl: Annotated[
        float | None, typer.Option(min=0, metavar="GB/S", help="Also run NCCL, with this pass mark.")
    ] = None,
    timeout: Annotated[int, typer.Option(min=5, max=1800, help="Seconds for each piece of work.")] = 300,
    gpu_image: Annotated[str, typer.Option(help="Any image with glibc.")] = GPU_PROBE_IMAGE,
    nccl_image: Annotated[str, typer.Option(help="An image with PyTorch.")] = NCCL_IMAGE,
    junit: Annotated[Path | None, typer.Option(help="Also write the results there, as JUnit XML.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Check nodes, add-ons and objects, then run real work on them and clean it up."""
    # These are slow to import, and `validate` must start quickly.
    from ..verification.results import as_junit
    from ..verification.run import Work, run, run_on
    from .findings import counts_of, in_words, show_each
    from .project import Project

    if node and nccl is not None:
        stop("--nccl chooses its own nodes. For NCCL on certain nodes, use `gpucluster test`.", BAD_INPUT)
    project = Project(file, stack)
    asked = Work(timeout, gpu_image, nccl_image, nccl) if work else None
    if node:
        chosen = named(project.settings, [name.strip().lower() for name in node])
        checks = run_on(project.api(), project.settings, chosen, asked, progress)
    else:
        checks = run(project.api(), project.settings, project.resources, asked, progress)
    counts = counts_of(results := show_each(checks, as_json))
    if junit:
        write_text(junit, as_junit(project.cluster, results))
    if as_json:
        typer.echo(json.dumps({**counts, "results": list(map(asdict, results))}, indent=2))
    else:
        typer.echo(in_words(counts))
    raise typer.Exit(FINDING if counts["failed"] else 0)
