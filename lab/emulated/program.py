"""A Pulumi program that prepares the pool `own` of `stack.json`, and stops short of Kubernetes."""

import json
from pathlib import Path
from typing import cast

from components.agent.contract.host_spec import HostSpec, by_name
from components.agent.shared.digest import digest
from components.assembly.node_additions import additions_to
from components.config.model.stack import Stack
from components.nodes.preparation import HostSecrets, Preparation
from components.nodes.requests.prepare import host_spec
from components.nodes.run.hooks import HostHooks

REBOOT_SECONDS = 1200


def main() -> None:
    stack = Stack.model_validate(json.loads(Path("stack.json").read_text()))
    [node] = (node for node in stack.nodes if node.pool_name == "own")
    whole = host_spec(stack, "emulated", node, {})
    wanted = {"cluster": whole["cluster"], "node": whole["node"], "kernelLine": whole["kernelLine"]}
    wanted_too = by_name(additions_to(stack, node).host_sections)
    left_out = json.loads(Path("left-out.json").read_text())
    spec = cast(
        HostSpec, {key: part for key, part in {**wanted, **wanted_too}.items() if key not in left_out}
    )
    files = json.loads(Path("files.json").read_text())
    secrets = HostSecrets(authority="none", files=files, seal=digest(files))
    Preparation(node.name, node.login, spec, secrets, HostHooks("", REBOOT_SECONDS))


if __name__ == "__main__":
    main()
