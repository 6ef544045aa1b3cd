"""What the agent is told about a host whose GPUs go to virtual machines."""

from typing import Any

from ..config.inventory import Node
from ..config.stack import Stack


def host_sections(stack: Stack, node: Node) -> dict[str, Any]:
    return {}
