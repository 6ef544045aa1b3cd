"""The commands that take a host up to the point of joining."""

from collections.abc import Sequence
from typing import Any, TypedDict

import pulumi
from pulumi_command import local, remote

from ..agent.contract import requests
from ..agent.contract.command_line import CommandLine, stamp_of
from ..agent.contract.driver_repositories import shortened
from ..agent.contract.host_spec import HostSpec
from ..agent.contract.requests import NodeRequest, SecretsRequest
from ..agent.kubernetes.join_token import TO_JOIN
from ..agent.shared.digest import digest
from ..config.model.inventory import Login
from .local_commands import as_request, stamp
from .run.hooks import HostHooks
from .transport import agent_archive

# A stock sshd drops some of the handshakes above ten at once. The provider's own 11 tries end in 11 s.
_BASTION_PATIENCE = {"dial_error_limit": 20}


class HostSecrets(TypedDict):
    authority: str
    files: dict[str, str]
    seal: str
    """It is stored as plain text in place of the files, and changes whenever they do."""


class Preparation:
    """Registers `<name>-edit` and `<name>-prepare` under `parent`.

    `removals` is how often the cluster has removed a node of this name. After each removal, the node counts
    as a new node. `member_request` is the request that `member` will send. A new `failed_turn` runs the
    commands again, to finish a change in which the node failed by itself.

    A command that fails keeps its old inputs in the state, so undoing the edit would not run it again.
    Therefore each edit first runs `edit`, which changes nothing, and each later command runs whenever
    the command before it has run.
    """

    def __init__(
        self,
        name: str,
        login: Login,
        spec: HostSpec,
        secrets: pulumi.Input[HostSecrets],
        hooks: HostHooks,
        parent: pulumi.Resource | None = None,
        removals: pulumi.Input[int] = 0,
        member_request: str = "",
        failed_turn: pulumi.Input[str] = "",
    ) -> None:
        self._name, self._parent, self._member_request = name, parent, member_request
        self._connection = _connection(login)
        hooks.keys.expect(name, login)
        self._owner: NodeRequest = {"cluster": spec["cluster"], "node": spec["node"]["name"]}
        request = pulumi.Output.all(secrets, removals).apply(lambda known: self._secrets_request(*known))
        hooks.claims.expect(name, login, request)
        settings = digest([spec, member_request, _place(login)])
        edit = pulumi.Output.all(secrets, removals, failed_turn).apply(lambda known: _edit(settings, *known))
        opts = pulumi.ResourceOptions(parent=parent, hooks=hooks.for_edits)
        edited = stamp(f"{name}-edit", pulumi.Output.unsecret(edit), opts)
        self.prepared = self._command(
            requests.PREPARE, as_request(shortened(spec)), [edited], hooks.for_preparing, _last_run(edited)
        )

    def member(
        self, after: pulumi.Output[Sequence[pulumi.Resource]], hooks: pulumi.ResourceHookBinding
    ) -> remote.Command:
        joins = self.prepared.stdout.apply(lambda output: TO_JOIN in output)
        dependencies = after.apply(lambda known: [self.prepared, *known])
        return self._command(
            requests.MEMBER,
            self._member_request,
            dependencies,
            hooks,
            _last_run(self.prepared),
            pulumi.Output.unsecret(joins),
        )

    def withdraw(self, after: Sequence[pulumi.Resource], hooks: pulumi.ResourceHookBinding) -> remote.Command:
        """Closes the host's exports and tunnels to the nodes that have left."""
        return self._command(
            requests.WITHDRAW, as_request(self._owner), after, hooks, _last_run(self.prepared)
        )

    def _secrets_request(self, secrets: HostSecrets, removals: int) -> SecretsRequest:
        return {
            **self._owner,
            "authority": secrets["authority"],
            "files": secrets["files"],
            "removals": removals,
        }

    def _command(
        self,
        action: str,
        request: pulumi.Input[str],
        after: pulumi.Input[Sequence[pulumi.Resource]],
        hooks: pulumi.ResourceHookBinding,
        last_run: pulumi.Input[str],
        joins: pulumi.Input[bool] = False,
    ) -> remote.Command:
        """The command has no `delete` or `triggers`, so no edit can reset a host or wait for a dead one."""
        return remote.Command(
            f"{self._name}-{action}",
            connection=self._connection,
            create=pulumi.Output.all(last_run, joins).apply(
                lambda known: str(CommandLine(agent_archive.name_on_hosts(), action, *known))
            ),
            stdin=request,
            # A stock sshd accepts no variables.
            add_previous_output_in_env=False,
            opts=pulumi.ResourceOptions(parent=self._parent, depends_on=after, hooks=hooks),
        )


def _last_run(command: local.Command | remote.Command) -> pulumi.Output[str]:
    return pulumi.Output.unsecret(command.stdout.apply(stamp_of))


def _edit(settings: str, secrets: HostSecrets, removals: int, failed_turn: str) -> str:
    """All that calls for a new visit of the host. `plan` reads from it whether a secret changes."""
    history = {"removals": removals, "failedTurn": failed_turn}
    return as_request(
        {"agent": agent_archive.version(), "settings": settings, "secrets": secrets["seal"]}
        | {key: value for key, value in history.items() if value}
    )


def _place(login: Login) -> list[object]:
    """What can indicate another host, or another home folder."""
    return [login.host, login.port, login.user, login.host_key]


def _connection(login: Login) -> Any:
    return _hop(login) | ({"proxy": _hop(login.bastion) | _BASTION_PATIENCE} if login.bastion else {})


def _hop(login: Login) -> dict[str, Any]:
    if not login.host_key:  # The provider would take any host.
        raise pulumi.RunError(f"No host key is known for {login.host}. Run `gpucluster trust`.")
    key = pulumi.Output.secret(login.private_key.get_secret_value()) if login.private_key else None
    return {
        "host": login.host,
        "port": login.port,
        "user": login.user,
        "private_key": key,
        "host_key": login.host_key,
    }
