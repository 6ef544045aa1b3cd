"""`gpucluster queues`: who runs, who waits and why, and who borrows."""

import json
import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from .stacks import BAD_INPUT, FINDING, FileArgument, JsonOption, StackOption, stop


def queues(
    file: FileArgument = None,
    stack: StackOption = None,
    kubeconfig: Annotated[Path | None, typer.Option(help="Use this in place of the stack.")] = None,
    team: Annotated[
        str | None, typer.Option(help="Only this team. Default: the kubeconfig's namespace.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show who runs, who waits and why, and who borrows."""
    # These are slow to import, and `validate` must start quickly.
    from ..kube.client import ApiError
    from ..kube.own_kubeconfig import BadKubeconfig, connect
    from ..status.queues import in_words, read
    from ..status.words import span
    from .console import show_table
    from .project import Project

    if kubeconfig and (file or stack):
        stop("Give either a stack or --kubeconfig.", BAD_INPUT)
    try:
        api, namespace = connect(kubeconfig) if kubeconfig else (Project(file, stack).api(), None)
        found = read(api, team or namespace)
    except BadKubeconfig as error:
        stop(f"{kubeconfig}: {error}", BAD_INPUT)
    except ApiError as error:
        stop(f"{error}." + (" Name your team with --team." if error.status == 403 else ""), FINDING)
    if as_json:
        typer.echo(json.dumps(asdict(found), indent=2))
    elif not (found.shares or found.work):
        typer.echo("No queue was found. A team gets one with `queue: true` in the stack file.")
    else:
        shares = (
            [
                each.team,
                each.pool,
                *map(in_words, (each.share, each.used, each.borrowed)),
                str(each.may_borrow),
            ]
            for each in found.shares
        )
        show_table(("TEAM", "POOL", "SHARE", "USED", "BORROWED", "MAY BORROW"), shares)
        typer.echo()
        now = time.time()
        work = (
            [it.team, it.name, it.state, span(now - it.since), it.pool or "-", in_words(it.uses), it.why]
            for it in found.work
        )
        show_table(("TEAM", "WORK", "STATE", "FOR", "POOL", "GPUS", "WAITS BECAUSE"), work)
