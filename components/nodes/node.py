"""One node of any role. Its resource type and its children's names are stored in users' Pulumi state."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pulumi
from pulumi_command import remote

from ..agent.core import leavers
from ..config.model import inventory
from ..config.model.stack import Stack
from .identity.pki import Identity
from .local_commands import as_request, task
from .preparation import HostSecrets, Preparation
from .requests.copies import copy_secrets
from .requests.member import Additions, member_spec
from .requests.prepare import host_secrets, host_spec
from .run.hooks import HostHooks
from .transport.logins import Keyring


@dataclass(frozen=True)
class Shared:
    """What all nodes of a cluster have in common."""

    stack: Stack
    cluster: str
    prefix: str
    parent: pulumi.Resource
    identity: pulumi.Output[Identity]
    hooks: HostHooks
    join_hooks: pulumi.ResourceHookBinding
    removals: Callable[[str], pulumi.Output[int]]
    failed_turn: Callable[[str], pulumi.Output[str]]


class Node(pulumi.ComponentResource):
    def __init__(
        self,
        node: inventory.Node,
        additions: Additions,
        shared: Shared,
    ) -> None:
        name = shared.prefix + node.name
        super().__init__("gpucluster:nodes:Node", name, None, pulumi.ResourceOptions(parent=shared.parent))
        keyring = Keyring()
        self.leave = task(
            f"{name}-leave",
            {"cluster": shared.cluster, "hosts": {node.name: keyring.describe(node.login)}},
            {"keys": keyring.keys, "authority": shared.identity.apply(lambda identity: identity.authority)},
            pulumi.ResourceOptions(parent=self),
            has_secrets=bool(keyring.keys),  # The authority is the fingerprint of a public certificate.
            delete="leave",
        )
        self.member: remote.Command | None = None
        self.host: Preparation | None = None
        self._shared, self._admits_others = shared, False
        if not node.parked:
            spec = host_spec(shared.stack, shared.cluster, node, additions.host_sections)
            secrets = shared.identity.apply(lambda known: _secrets(shared.stack, node, additions, known))
            removals, failed = shared.removals(node.name), shared.failed_turn(node.name)
            request = as_request(member_spec(shared.stack, node, additions, spec))
            self.host = Preparation(
                name, node.login, spec, secrets, shared.hooks, self, removals, request, failed
            )
            self._admits_others = bool(leavers.lists_of(spec))

    def join(self, after: pulumi.Output[Sequence[pulumi.Resource]]) -> None:
        if self.host:
            self.member = self.host.member(after, self._shared.join_hooks)

    def finish(self, roster: pulumi.Resource) -> list[pulumi.Resource]:
        """Registers the commands that must wait until the departing nodes have been removed."""
        last: list[pulumi.Resource] = []
        if self.host and self.member and self._admits_others:
            last.append(self.host.withdraw([roster, self.member], self._shared.hooks.binding))
        self.register_outputs({})
        return last


def _secrets(stack: Stack, node: inventory.Node, additions: Additions, identity: Identity) -> HostSecrets:
    files = {
        **identity.files_for(node.role == "control-plane"),
        **{f"{key}.pub": identity.ssh_key(key, node.name)[1] for key in additions.public_keys},
        **host_secrets(stack, node),
        **copy_secrets(stack, node, identity),
    }
    return HostSecrets(authority=identity.authority, files=files, seal=identity.seal(files))
