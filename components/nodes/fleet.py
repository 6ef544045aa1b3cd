"""All nodes of a cluster, and the local commands that need to know them all."""

import asyncio
from collections.abc import Awaitable, Collection, Mapping, Sequence
from datetime import datetime, timezone
from typing import Any

import pulumi
from pulumi_command import local, remote

from ..agent.kubernetes.api import API_PORT
from ..agent.shared.digest import digest
from ..config.derived.guards import lowered_guards
from ..config.derived.queues import queued_teams
from ..config.derived.storage_classes import reachable_classes
from ..config.model.kubernetes import seconds
from ..config.model.overrides import override
from ..config.model.stack import Stack
from ..config.modes import MODE_LABEL, MODES, mode_on, modes_in
from ..config.modes.mode import Mode
from ..config.versions import BUSYBOX_IMAGE
from . import program_lock
from .identity.join_tokens import JoinTokens
from .identity.pki import Identity
from .local_commands import as_request, edit_of, stamp, task
from .node import Node, Shared
from .requests.member import Additions, wanted_labels, wanted_taints
from .requests.queues import queues_request
from .requests.roster import roster_request
from .run.heartbeat import Heartbeat
from .run.hooks import HostHooks
from .run.member_order import MemberOrder
from .run.start import RunStart
from .run.survey import Survey
from .run.withdrawal import Grants
from .transport.logins import Keyring

_ROLLOUT_LIMITS = {
    "gpuOperator": "daemonsets.rollingUpdate.maxUnavailable",
    "hami": "devicePlugin.updateStrategy.rollingUpdate.maxUnavailable",
}


class Fleet:
    """Creates the cluster's identity, then the control planes one by one, then the workers in parallel."""

    def __init__(
        self,
        stack: Stack,
        cluster: str,
        prefix: str,
        parent: pulumi.Resource,
        additions: Mapping[str, Additions],
        grants: Grants,
    ) -> None:
        self._stack, self._cluster, self._prefix, self._parent = stack, cluster, prefix, parent
        self._additions = additions
        self._active = [node for node in stack.nodes if not node.parked]
        self._active_planes = [node for node in self._active if node.role == "control-plane"]
        self.endpoint = f"https://{stack.api_address}:{API_PORT}"
        self._open_tunnel()
        if not pulumi.runtime.is_dry_run():
            program_lock.announce(cluster, (node.name for node in stack.nodes))

        settings = stack.model_dump(mode="json", exclude_defaults=True, exclude={"protect", "ssh", "retire"})
        edit = edit_of(settings)
        self._edit = stamp(f"{prefix}edit", as_request(edit), pulumi.ResourceOptions(parent=parent)).stdout
        self.identity = self._identity()
        text: pulumi.Output[str] = pulumi.Output.secret(self.identity.stdout)
        self._known = known = text.apply(Identity.parse)
        now, proxy_url = datetime.now(timezone.utc), stack.kubernetes.proxy_url
        way_in = (cluster, self.endpoint, proxy_url, now)
        self.kubeconfig = known.apply(
            lambda identity: identity.admin_kubeconfig(*way_in, grants.admin_generation)
        )
        own_kubeconfig = known.apply(lambda identity: identity.run_kubeconfig(*way_in))
        self.own_kubeconfig = own_kubeconfig
        """For the program's own API calls. It changes in each run, so no resource may take it as an input."""

        self.authority: pulumi.Output[str] = pulumi.Output.unsecret(
            known.apply(lambda identity: identity.files["ca.crt"])
        )

        self._promised = {
            node.name: {} if node.pool.hold else additions[node.name].promised for node in self._active
        }
        self._start = RunStart(stack, cluster, grants, own_kubeconfig, self._promised, digest(edit))
        self._order = MemberOrder(self._start.found, own_kubeconfig)
        hooks = HostHooks(prefix, seconds(stack.maintenance.reboot_timeout))
        tokens = JoinTokens(stack, cluster, own_kubeconfig)
        join_hooks = hooks.for_members(tokens, Heartbeat(own_kubeconfig), self._order.give_up)
        history = (self._start.removals, self._start.failed_turn)
        self._shared = Shared(stack, cluster, prefix, parent, known, hooks, join_hooks, *history)
        self._nodes = {node.name: Node(node, additions[node.name], self._shared) for node in stack.nodes}
        self.control_planes: list[remote.Command] = []
        for node in stack.control_planes:
            self._nodes[node.name].join(pulumi.Output.from_input(list(self.control_planes)))
            if member := self._nodes[node.name].member:
                self.control_planes.append(member)
        self._once_up = self._start.once_up(self.control_planes)
        self.api_is_open = self._once_up.apply(lambda _: list[pulumi.Resource](self.control_planes))
        """What to wait for before `kubeconfig` is used."""
        self._teardown()
        self._roster = self._register_roster([node.leave for node in self._nodes.values()])

    def token_name(self, namespace: str, account: str) -> pulumi.Output[str]:
        return self._once_up.apply(lambda found: self._start.token_name(found, namespace, account))

    def after_last_jobs(self) -> pulumi.Output[pulumi.Resource]:
        """The GPU add-ons wait for this, so that they keep serving a mode until its last node is empty."""
        gone = set(MODES) - {mode.name for mode in modes_in(self._stack)}

        def choose(found: Survey) -> pulumi.Resource:
            busy = (entry.node for entry in found.leaving if entry.jobs or entry.machines)
            is_needed = any(node["metadata"]["labels"].get(MODE_LABEL) in gone for node in busy)
            return self._roster if is_needed else self.control_planes[-1]

        return self._once_up.apply(choose)

    def private_key(self, purpose: str, node: str) -> pulumi.Output[str]:
        return self._known.apply(lambda identity: identity.ssh_key(purpose, node)[0])

    def prepared(self, node: str) -> list[pulumi.Resource]:
        """The host's `prepare` command, which refuses an edit that is impossible for this host."""
        return [host.prepared] if (host := self._nodes[node].host) else []

    def await_own_network(self) -> local.Command:
        """With `cni: none`, wait for the user's pod network. Without it, the add-ons would only time out."""
        return self._task("own-network", {}, {"kubeconfig": self.kubeconfig}, self.api_is_open)

    def hand_to_kueue(self, after: Sequence[pulumi.Resource]) -> local.Command:
        request = {"teams": list(queued_teams(self._stack))}
        return self._task("hand-to-kueue", request, {"kubeconfig": self.kubeconfig}, after)

    def plugin_hand_over(self, owner: str) -> local.Command:
        """NVIDIA's plugin depends on this command, so its delete runs after the old plugin is gone."""
        opts = pulumi.ResourceOptions(parent=self._parent, deleted_with=self.identity)
        name, secrets = f"{self._prefix}{owner}-plugin-hand-over", {"kubeconfig": self.kubeconfig}
        return task(name, {"owner": owner}, secrets, opts, delete="hand-over")

    def add_workers(
        self, needed_by_mode: Mapping[Mode, Sequence[pulumi.Resource]], add_ons: Sequence[pulumi.Resource]
    ) -> None:
        """Join the workers. A GPU node waits for the resources that its mode's plugin reads at startup."""
        # If one worker fails, the protected `verify` command never enters the state. This protected resource
        # then stops a destroy before it deletes the add-ons.
        guard = pulumi.ComponentResource(
            "gpucluster:nodes:Protection",
            f"{self._prefix}protection",
            opts=pulumi.ResourceOptions(
                parent=self._parent, depends_on=add_ons, protect=self._stack.protect or None
            ),
        )
        guard.register_outputs({"lowered": lowered_guards(self._stack)})
        for node in self._stack.nodes:
            if node.role != "control-plane":
                needed = needed_by_mode.get(mode, ()) if (mode := mode_on(node)) else ()
                after = [*self.control_planes, *needed]
                self._nodes[node.name].join(self._order.for_worker(node.name, after, guard, self._member))
        self._withdrawals = [step for node in self._nodes.values() for step in node.finish(self._roster)]
        members = [node.member for node in self._nodes.values() if node.member]
        settings = [resource for needed in needed_by_mode.values() for resource in needed]
        self._labels = self._register_labels([*members, *settings])

    def verify(self, after: Sequence[pulumi.Resource], add_ons: Collection[str]) -> None:
        """The last step of `pulumi up`. A destroy deletes it first, so `protect` stops the destroy there."""
        request = {
            "nodes": self._promised,
            "addOns": sorted(add_ons),
            "lookup": {
                "node": max(self._active, key=lambda node: node.role == "worker").name,
                "name": f"kubernetes.default.svc.{self._stack.cluster_domain}",
                "image": BUSYBOX_IMAGE,
            },
            "classes": reachable_classes(self._stack),
            "flannel": self._stack.network.cni == "flannel",
        }
        if self._stack.namespaces:
            request["queues"] = queues_request(self._stack)
        limits = {name: override(self._stack, name, path) for name, path in _ROLLOUT_LIMITS.items()}
        if own := [name for name, limit in limits.items() if limit is not None]:
            request["ownRollouts"] = own
        protect = self._stack.protect or None
        after = [self._roster, self._labels, *self._withdrawals, *after]
        verified = self._task("verify", request, {"kubeconfig": self.kubeconfig}, after, protect=protect)
        if not pulumi.runtime.is_dry_run():
            _in_the_background(_stop_unless_run(verified))

    def _member(self, name: str) -> list[pulumi.Resource]:
        node = self._nodes.get(name)
        return [node.member] if node and node.member else []

    def _identity(self) -> local.Command:
        keyring = Keyring()
        return task(
            f"{self._prefix}identity",
            {"cluster": self._cluster, "hosts": self._logins(keyring), "parked": self._parked_planes()},
            {"keys": keyring.keys},
            pulumi.ResourceOptions(
                parent=self._parent,
                ignore_changes=["stdin", "environment", "interpreter"],
                additional_secret_outputs=["stdout", "stderr"],
                protect=self._stack.protect or None,
            ),
            create="identity",
            logging=local.Logging.NONE,
        )

    def _teardown(self) -> None:
        """Register the command whose delete resets all hosts.

        The delete resets the hosts only if no running program declares the cluster, so never when the
        resource is replaced. The command depends on no node, because
        `destroy --target NODE --target-dependents` would otherwise reset every host.
        """
        keyring = Keyring()
        hosts = {node.name: keyring.describe(node.login) for node in self._stack.nodes}
        task(
            f"{self._prefix}teardown",
            {"cluster": self._cluster, "hosts": hosts},
            {"keys": keyring.keys, "authority": self._known.apply(lambda identity: identity.authority)},
            pulumi.ResourceOptions(parent=self._parent, protect=self._stack.protect or None),
            delete="teardown",
        )

    def _register_roster(self, leaves: Sequence[pulumi.Resource]) -> local.Command:
        keyring = Keyring()
        request = roster_request(self._stack) | {"hosts": self._logins(keyring)}
        secrets = {"keys": keyring.keys, "kubeconfig": self.kubeconfig}
        after = self.api_is_open.apply(lambda control_planes: [*control_planes, *leaves])
        opts = pulumi.ResourceOptions(
            parent=self._parent, depends_on=after, hooks=self._shared.hooks.warnings
        )
        return task(f"{self._prefix}roster", request, secrets, opts, self._edit, create="roster")

    def _register_labels(self, after: Sequence[pulumi.Resource]) -> local.Command:
        request = {
            node.name: {
                "labels": wanted_labels(node, self._additions[node.name]),
                "taints": wanted_taints(node, self._additions[node.name]),
                "ssh": f"{node.login.host}:{node.login.port}",
                "generation": node.generation,
                "plugin": self._additions[node.name].plugin,
            }
            for node in self._active
        }
        return self._task("labels", request, {"kubeconfig": self.kubeconfig}, after)

    def _task(
        self,
        name: str,
        request: Mapping[str, Any],
        secrets: Mapping[str, pulumi.Input[Any]],
        after: pulumi.Input[Sequence[pulumi.Resource]],
        protect: bool | None = None,
    ) -> local.Command:
        hooks = self._shared.hooks.warnings
        opts = pulumi.ResourceOptions(parent=self._parent, depends_on=after, protect=protect, hooks=hooks)
        return task(self._prefix + name, request, secrets, opts, self._edit, create=name)

    def _logins(self, keyring: Keyring) -> dict[str, Any]:
        return {node.name: keyring.describe(node.login) for node in self._active_planes}

    def _parked_planes(self) -> list[str]:
        return [node.name for node in self._stack.control_planes if node.parked]

    def _open_tunnel(self) -> None:
        if not self._stack.kubernetes.proxy_url:
            return
        from .transport.tunnel import open_for  # Imported late, as SSH is slow to import.

        loop = asyncio.get_event_loop()
        open_for(self._stack, lambda text: loop.call_soon_threadsafe(pulumi.log.warn, text))


def _in_the_background(work: Awaitable[None]) -> None:
    """Start `work`. The program waits for it before ending, and fails if it fails."""
    pulumi.Output.all(work)


async def _stop_unless_run(last: local.Command) -> None:
    """Fail the program if its last command was skipped.

    With `--continue-on-error`, the engine deletes resources that skipped steps still depend on, which
    corrupts the state. It deletes nothing after the program has failed.
    """
    if not await last.stdout.is_known():
        raise pulumi.RunError(
            "A step did not run, so the cluster is not verified and nothing more is removed."
        )
