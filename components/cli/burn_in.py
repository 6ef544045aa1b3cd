"""`gpucluster test`: a burn-in of chosen nodes."""

import json
import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ..agent.contract import requests
from ..config.versions import DCGM_IMAGE, NCCL_IMAGE
from ..health import baseline as baselines
from .files import write_text
from .node_names import NodesArgument, gpu_nodes, project_and_names
from .stacks import BAD_INPUT, FINDING, JsonOption, StackOption, progress, stop


def test(
    nodes: NodesArgument = None,
    stack: StackOption = None,
    level: Annotated[int, typer.Option(min=1, max=4, help="Of DCGM: 1 takes seconds, 3 a quarter hour.")] = 2,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write the report there.")] = None,
    baseline: Annotated[Path | None, typer.Option(help="An earlier report, to compare with.")] = None,
    timeout: Annotated[
        int, typer.Option(min=5, max=7200, help="Seconds for a pull and one NCCL run.")
    ] = 1800,
    dcgm_image: Annotated[str, typer.Option(help="An image with DCGM.")] = DCGM_IMAGE,
    nccl_image: Annotated[str, typer.Option(help="An image with PyTorch.")] = NCCL_IMAGE,
    as_json: JsonOption = False,
) -> None:
    """Run DCGM's diagnostics and NCCL on idle, parked or quarantined nodes, and find the slow ones."""
    # These are slow to import, and `validate` must start quickly.
    from ..health.run import Run
    from ..nodes.tasks.hosts import answers
    from .findings import counts_of, in_words, show_each

    earlier = _read(baseline) if baseline else None
    project, names = project_and_names(nodes or [], stack)
    if not names:
        stop("Name the nodes or pools to test.", BAD_INPUT)
    if output and (output.is_dir() or (baseline and output.resolve() == baseline.resolve())):
        stop(f"{output} is a folder or the baseline. Give --output another file.", BAD_INPUT)
    chosen = gpu_nodes(project.settings, names)
    run = Run(project.api(), project.settings, level, timeout, dcgm_image, nccl_image, earlier, progress)
    results = show_each(
        run.of(chosen, lambda idle: project.ask(idle, requests.QUICK_TEST, project.about)), as_json
    )
    hosts = answers(project.ask(run.tested, requests.HEALTH, project.about)) if output or as_json else {}
    counts = counts_of(results)
    report = {
        "format": baselines.FORMAT,
        "cluster": project.cluster,
        "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "level": level,
        "images": [dcgm_image, nccl_image],
        **counts,
        "pools": {name: asdict(figures) for name, figures in run.figures.items()},
        "devices": {name: host["devices"] for name, host in hosts.items()},
        "results": list(map(asdict, results)),
    }
    typer.echo(json.dumps(report, indent=2) if as_json else in_words(counts))
    if output:
        write_text(output, json.dumps(report, indent=2) + "\n")
    raise typer.Exit(FINDING if counts["failed"] or not run.tested else 0)


def _read(path: Path) -> dict[str, baselines.PoolFigures]:
    try:
        with path.open("rb") as file:
            content = file.read(baselines.LARGEST_FILE)
        return baselines.parse(content)
    except OSError as error:
        stop(f"{path} cannot be read: {error.strerror}.", BAD_INPUT)
    except baselines.BadBaseline as error:
        stop(f"{path} is no baseline: {error}", BAD_INPUT)
