"""What a node's `member` command waits for that only the running cluster can tell.

A command that waits for its turn holds one of the engine's few workers. So whatever it may wait for, on
its host, must have been started before it. These waits hold no worker, and leave no edge in the state.
"""

import asyncio
import contextlib
from collections.abc import Callable, Sequence

import pulumi

from ..agent.errors import Refusal
from ..agent.slots import SLOTS_PATH, slot_patch
from ..config.stack import Stack
from ..kube.client import ApiClient, ApiError
from .survey import Survey, objections, survey

Resources = Sequence[pulumi.Resource]


class Turns:
    def __init__(self, stack: Stack, kubeconfig: pulumi.Output[str]) -> None:
        self._stack, self._kubeconfig = stack, kubeconfig
        looking: pulumi.Input[Survey] = self._look()
        self._found: pulumi.Output[Survey] = pulumi.Output.from_input(looking)

    def for_control_plane(self, after: Resources) -> pulumi.Output[Resources]:
        """No node changes before the versions are known to be within reach."""
        return self._found.apply(lambda _: after)

    def for_worker(
        self, name: str, after: Resources, add_ons: pulumi.Resource, member: Callable[[str], Resources]
    ) -> pulumi.Output[Resources]:
        """A member is checked by what the add-ons make of it, and an unfinished change goes first."""

        async def wait(found: Survey) -> Resources:
            if name in found.kubelets and not pulumi.runtime.is_dry_run():
                unfinished = () if name in found.out_of_service else found.out_of_service
                for resource in (add_ons, *(command for other in unfinished for command in member(other))):
                    await resource.urn.future()
            return after

        return self._found.apply(wait)

    async def give_up(self, node: str) -> None:
        """A host that did not come back cannot tell the nodes that wait for it."""
        api = ApiClient(await self._kubeconfig.future() or "", patience=0, timeout=5)
        with contextlib.suppress(ApiError):  # Its slot runs out by itself.
            if change := slot_patch(await asyncio.to_thread(api.get, SLOTS_PATH), node, failed=True):
                await asyncio.to_thread(api.patch, SLOTS_PATH, change)

    async def _look(self) -> Survey:
        if not await self._kubeconfig.is_known() or not (kubeconfig := await self._kubeconfig.future()):
            return Survey()
        try:
            found = await asyncio.to_thread(survey, kubeconfig)
        except Refusal as error:
            raise pulumi.RunError(str(error)) from None
        if refusals := list(objections(self._stack, found)):
            raise pulumi.RunError("\n".join([*refusals, "No node was drained or upgraded."]))
        active = {node.name for node in self._stack.nodes if not node.parked}
        gone = [node for node in found.out_of_service if node not in active]
        if gone and not pulumi.runtime.is_dry_run():
            with contextlib.suppress(ApiError):  # The nodes that it holds up then name it.
                change = {"data": dict.fromkeys(gone)}
                await asyncio.to_thread(ApiClient(kubeconfig, timeout=5).patch, SLOTS_PATH, change)
        return found
