"""What the program does around a remote command. One set of hooks serves all nodes."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import pulumi

from ...agent.contract.command_line import CommandLine
from ...agent.core.report import WARNING_PREFIX
from ...kube.threads import in_own_loop
from ..identity.join_tokens import JoinTokens
from ..transport import retry
from ..transport.key_watch import KeyWatch
from .claims import Claims
from .heartbeat import Heartbeat

# The engine stops retrying after 100 failures.
_ATTEMPTS_PER_TIMEOUT = 80
_QUICK_ATTEMPTS = 12
"""The first attempts follow each other quickly. Later ones are spread over the reboot timeout."""

NodeAction = Callable[[str], Awaitable[None]]


class HostHooks:
    """Runs a command again after a reboot or a cut connection, and shows its warnings."""

    def __init__(self, prefix: str, reboot_timeout: int) -> None:
        self._prefix, self._reboot_timeout = prefix, reboot_timeout
        self._first_failure: dict[str, float] = {}
        self._warnings = pulumi.ResourceHook(f"{prefix}show-warnings", _show_warnings)
        self.warnings = pulumi.ResourceHookBinding(
            after_create=[self._warnings], after_update=[self._warnings]
        )
        self.keys = KeyWatch()
        self.claims = Claims(self.keys)
        self._key_check = pulumi.ResourceHook(f"{prefix}check-host-key", self._check_key)
        reaching = pulumi.ResourceHook(f"{prefix}reach-host", self.claims.require_an_answer)
        claiming = pulumi.ResourceHook(f"{prefix}claim-host", self.claims.make)
        self._resuming = pulumi.ErrorHook(f"{prefix}resume", self._resume)
        self.for_edits = pulumi.ResourceHookBinding(before_update=[reaching])
        self.for_preparing = self._after(claiming)
        self.binding = self._after(self._key_check)

    def _after(self, first: pulumi.ResourceHook) -> pulumi.ResourceHookBinding:
        return pulumi.ResourceHookBinding(
            before_create=[first],
            before_update=[first],
            after_create=[self._warnings],
            after_update=[self._warnings],
            on_error=[self._resuming],
        )

    def for_members(
        self, tokens: JoinTokens, heartbeat: Heartbeat, give_up: NodeAction
    ) -> pulumi.ResourceHookBinding:
        """As `binding`, with a heartbeat while the command runs, and a token if the host is to join."""

        async def before(args: pulumi.ResourceHookArgs) -> None:
            node = _node_of(args.new_inputs)
            if _joins(args.new_inputs):
                await tokens.arm(node)
            await heartbeat.start_for(node)

        async def after(args: pulumi.ResourceHookArgs | pulumi.ErrorHookArgs) -> None:
            node = _node_of(args.new_inputs)
            heartbeat.stop_for(node)
            await tokens.disarm(node)  # This also removes a token that a killed run left.

        async def on_error(args: pulumi.ErrorHookArgs) -> bool:
            node, again = _node_of(args.new_inputs), await self._resume(args)
            if not again:
                await give_up(node)
                await after(args)
            elif _joins(args.new_inputs):
                await tokens.arm(node, again=True)
            return again

        arming = pulumi.ResourceHook(f"{self._prefix}arm-join-token", before)
        disarming = pulumi.ResourceHook(f"{self._prefix}disarm-join-token", after)
        return pulumi.ResourceHookBinding(
            before_create=[self._key_check, arming],
            before_update=[self._key_check, arming],
            after_create=[disarming, self._warnings],
            after_update=[disarming, self._warnings],
            on_error=[pulumi.ErrorHook(f"{self._prefix}resume-join", on_error)],
        )

    async def _check_key(self, args: pulumi.ResourceHookArgs) -> None:
        if mismatch := await self.keys.before(args.name):
            raise pulumi.RunError(mismatch)

    async def _resume(self, args: pulumi.ErrorHookArgs) -> bool:
        if retry.may_be_a_wrong_key(args.errors[0]) and (mismatch := await self.keys.mismatch(args.name)):
            pulumi.log.warn(f"{args.name}: {mismatch}")
            return False
        if not retry.can_heal(args.errors):
            _explain(args)
            return False
        if retry.began_reboot(args.errors[0]):
            self._first_failure[args.urn] = time.monotonic()
            if await self._await_reboot(args):
                return True
        waited = time.monotonic() - self._first_failure.setdefault(args.urn, time.monotonic())
        if waited > self._reboot_timeout:
            pulumi.log.warn(
                f"{args.name}: the host was not back within `maintenance.rebootTimeout`. "
                "Look at its console, then run again."
            )
            return False
        slow = self._reboot_timeout / _ATTEMPTS_PER_TIMEOUT
        await asyncio.sleep(4 if len(args.errors) <= _QUICK_ATTEMPTS else max(4, slow))
        return True

    async def _await_reboot(self, args: pulumi.ErrorHookArgs) -> bool:
        """Says whether the host is back in time."""
        if not (login := self.keys.login_of(args.name)):
            return False
        from ..transport.rescue import await_reboot

        news = retry.agents_words(args.name, args.errors[0]) or f"{args.name}: rebooting"
        pulumi.log.info(f"{news}. Once it is back, Pulumi reports a retry, which is expected.")
        await in_own_loop(await_reboot(login, self._reboot_timeout))
        return time.monotonic() - self._first_failure[args.urn] < self._reboot_timeout


def _explain(args: pulumi.ErrorHookArgs) -> None:
    if cause := retry.agents_words(args.name, args.errors[0]):
        pulumi.log.error(cause)
    elif advice := retry.hint(args.errors[0]):
        pulumi.log.error(f"{args.name}: {advice}")


async def _show_warnings(args: pulumi.ResourceHookArgs) -> None:
    output = (args.new_outputs or {}).get("stdout")
    # Where the output is a secret, it does not arrive as text.
    for line in output.splitlines() if isinstance(output, str) else ():
        if line.startswith(WARNING_PREFIX):
            pulumi.log.warn(f"{args.name}: {line.removeprefix(WARNING_PREFIX)}")


def _joins(inputs: Mapping[str, Any] | None) -> bool:
    return CommandLine.parse((inputs or {})["create"]).joins


def _node_of(inputs: Mapping[str, Any] | None) -> str:
    return str(json.loads((inputs or {})["stdin"])["node"]["name"])
