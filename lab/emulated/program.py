"""A Pulumi program that prepares the one node of `stack.json` for VMs, and stops short of Kubernetes."""

import json
from pathlib import Path

from components.config.stack import Stack
from components.nodes.hooks import HostHooks
from components.nodes.host_spec import host_spec
from components.nodes.preparation import Preparation
from components.virtualization.host_spec import host_sections

REBOOT_SECONDS = 1200


def main() -> None:
    stack = Stack.model_validate(json.loads(Path("stack.json").read_text()))
    [node] = stack.nodes
    whole = host_spec(stack, "emulated", node, {})
    spec = {"cluster": whole["cluster"], "node": whole["node"], **host_sections(stack, node)}
    secrets = {"authority": "none", "files": {}}
    Preparation(node.name, node.login, spec, secrets, HostHooks("", REBOOT_SECONDS))


if __name__ == "__main__":
    main()
