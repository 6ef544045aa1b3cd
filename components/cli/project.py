"""A stack as Pulumi has it: its settings with their secrets, its state, and the way to its hosts."""

import json
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from ..config.inventory import Node
from ..config.load import InvalidStack, load_program_config
from ..config.stack import Stack
from ..nodes.logins import Keyring
from ..nodes.pki import Identity
from ..nodes.tasks.hosts import Outcome, ask_each
from .stacks import BAD_INPUT, ask_pulumi, stop


class Project:
    def __init__(self, file: Path | None, stack: str | None) -> None:
        self._file, self._stack = file, stack

    def pulumi(self, *arguments: str) -> str:
        return ask_pulumi(self._file, self._stack, *arguments)

    @cached_property
    def stack_name(self) -> str:
        given = self._file.stem.removeprefix("Pulumi.") if self._file else self._stack
        return (given or self.pulumi("stack", "--show-name").strip()).rpartition("/")[2]

    @cached_property
    def settings(self) -> Stack:
        config = json.loads(self.pulumi("config", "--show-secrets", "--json"))
        values = {key: entry.get("value", "") for key, entry in config.items()}
        secret_keys = [key for key, entry in config.items() if entry["secret"]]
        project = next(
            (key.partition(":")[0] for key in config if key.lower().endswith(":pools")), "gpucluster"
        )
        try:
            return load_program_config(values, secret_keys, project, None).stack
        except InvalidStack as invalid:
            stop(str(invalid), BAD_INPUT)

    @property
    def cluster(self) -> str:
        return self.settings.name or self.stack_name

    @property
    def active(self) -> list[Node]:
        return [node for node in self.settings.nodes if not node.parked]

    @property
    def control_planes(self) -> list[Node]:
        return [node for node in self.active if node.role == "control-plane"]

    @cached_property
    def commands(self) -> dict[str, Any]:
        """The state's commands, by name."""
        state = json.loads(self.pulumi("stack", "export", "--show-secrets"))
        resources = (state.get("deployment") or {}).get("resources") or []
        return {
            item["urn"].rpartition("::")[2]: item for item in resources if item["type"].endswith(":Command")
        }

    @property
    def identity(self) -> Identity | None:
        command = self.commands.get("identity")
        return Identity.parse(json.loads(command["outputs"]["stdout"]["plaintext"])) if command else None

    def ask(
        self, nodes: Iterable[Node], action: str, request: Callable[[Node], Mapping[str, Any]] = lambda _: {}
    ) -> dict[str, Outcome]:
        """One action of the agent, on these hosts side by side."""
        keyring, named = Keyring(), {node.name: node for node in nodes}
        hosts = {name: keyring.describe(node.login) for name, node in named.items()}
        own = {name: request(node) for name, node in named.items()}
        return ask_each(hosts, keyring.keys, action, {"cluster": self.cluster}, own)
