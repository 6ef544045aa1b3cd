"""The nodes that a command line names."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..config.loading.error_wording import nearest
from ..config.model.inventory import Node
from ..config.model.stack import Stack
from ..config.problems import shown
from .stacks import BAD_INPUT, stop

if TYPE_CHECKING:
    from .project import Project

_OR_A_FILE = "A stack file may come first."
NodesArgument = Annotated[
    list[str] | None,
    typer.Argument(metavar="[FILE] [NODE]...", help=f"Nodes or pools. {_OR_A_FILE}", show_default=False),
]
NodeArgument = Annotated[
    list[str], typer.Argument(metavar="[FILE] NODE", help=f"One node. {_OR_A_FILE}", show_default=False)
]


def project_and_names(words: Sequence[str], stack: str | None) -> tuple["Project", list[str]]:
    """A stack file is called Pulumi.STACK.yaml, and no node or pool has a dot in its name."""
    from .project import Project  # It is slow to import, and `validate` must start quickly.

    file = Path(words[0]) if words and words[0].endswith((".yaml", ".yml")) else None
    return Project(file, stack), [word.strip().lower() for word in words[1 if file else 0 :]]


def project_and_name(words: Sequence[str], stack: str | None) -> tuple["Project", str]:
    project, names = project_and_names(words, stack)
    if len(names) != 1:
        stop("Name one node.", BAD_INPUT)
    if names[0] in project.settings.pools and all(node.name != names[0] for node in project.settings.nodes):
        stop(f"{names[0]} is a pool. Name one of its nodes.", BAD_INPUT)
    return project, names[0]


def named(stack: Stack, names: Sequence[str]) -> list[Node]:
    """A pool's name stands for all its nodes, unless a node has that name too."""
    nodes = {node.name for node in stack.nodes}
    for name in names:
        if name not in nodes and name not in stack.pools:
            guess = f" Did you mean {near}?" if (near := nearest(name, [*nodes, *stack.pools])) else ""
            stop(f"The stack has no node or pool {shown(name)}.{guess}", BAD_INPUT)
    return [node for node in stack.nodes if node.name in names or node.pool_name in set(names) - nodes]


def gpu_nodes(stack: Stack, names: Sequence[str]) -> list[Node]:
    """Without names, all nodes that have GPUs."""
    chosen = named(stack, names) if names else [node for node in stack.nodes if node.mode]
    if without := [node.name for node in chosen if not node.mode]:
        stop(f"{without[0]} has no GPUs.", BAD_INPUT)
    if not chosen:
        stop("No node with GPUs is meant.", BAD_INPUT)
    return chosen
