"""A Pulumi program that prepares the pool `own` of `stack.json`, and stops short of Kubernetes."""

import json
from pathlib import Path

from components.additions import additions_to
from components.config.stack import Stack
from components.nodes.hooks import HostHooks
from components.nodes.host_spec import host_spec
from components.nodes.preparation import Preparation

REBOOT_SECONDS = 1200


def main() -> None:
    stack = Stack.model_validate(json.loads(Path("stack.json").read_text()))
    [node] = (node for node in stack.nodes if node.pool_name == "own")
    whole = host_spec(stack, "emulated", node, {})
    spec = {key: whole[key] for key in ("cluster", "node", "kernelLine")}
    spec |= additions_to(stack, node).host_sections
    for section in json.loads(Path("left-out.json").read_text()):
        spec.pop(section, None)
    secrets = {"authority": "none", "files": json.loads(Path("files.json").read_text())}
    Preparation(node.name, node.login, spec, secrets, HostHooks("", REBOOT_SECONDS))


if __name__ == "__main__":
    main()
