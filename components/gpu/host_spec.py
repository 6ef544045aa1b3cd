"""The sections of a node's spec that set up its GPUs for containers."""

from typing import Any

from ..config.inventory import Node
from ..config.stack import Stack


def host_sections(stack: Stack, node: Node) -> dict[str, Any]:
    return {}
