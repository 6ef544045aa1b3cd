"""Installs Kueue, and gives each queued team its queues."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import pulumi

from ..config.add_ons.queues import KUEUE
from ..config.derived.queues import queued_teams
from ..config.model.stack import Stack
from ..kube.feature import Feature, Target
from ..kube.installs import Install
from . import objects, routing
from .kueue import controller_name, kueue_chart

_POLICY_VERSIONS = ("v1beta1", "v1")


def installs(stack: Stack) -> Iterator[Install]:
    if KUEUE.is_needed(stack):
        yield kueue_chart(stack)


class Queues(Feature):
    """Kueue and its objects outlive the stack file, because queued work needs them to its end.

    The last step of each run removes the objects that no work needs any more.
    """

    def __init__(
        self,
        stack: Stack,
        target: Target,
        namespaces: Mapping[str, pulumi.Resource],
        hand_to_kueue: Callable[[Sequence[pulumi.Resource]], pulumi.Resource],
    ) -> None:
        super().__init__("gpucluster:queues:Queues", "queues", target)
        chart = kueue_chart(stack)
        release = self.install(
            chart, self.namespace(KUEUE.namespace, {}, keep=True), keep=True, skip_await=True
        )
        running = self.available("kueue", controller_name(chart), KUEUE.namespace, release)
        made = [self._kept(item, running) for item in objects.shared_objects(stack)]
        for team in queued_teams(stack):
            made += [
                self._kept(item, running, namespaces[team]) for item in objects.team_objects(stack, team)
            ]
        managed = hand_to_kueue(made)
        for policy, binding in routing.policies(stack):
            self._policy(binding, self._policy(policy), managed)
        self.register_outputs({})

    def _kept(self, item: Mapping[str, Any], *after: pulumi.Resource) -> pulumi.Resource:
        return self._object(item, self.options(*after, retain_on_delete=True))

    def _policy(self, item: Mapping[str, Any], *after: pulumi.Resource) -> pulumi.Resource:
        """An upgrade of Kubernetes changes the version, and the object must stay the same one."""
        kinds = (
            f"kubernetes:admissionregistration.k8s.io/{each}:{item['kind']}" for each in _POLICY_VERSIONS
        )
        aliases = [pulumi.Alias(type_=kind) for kind in kinds if f":{item['apiVersion']}:" not in kind]
        return self._object(item, self.options(*after, aliases=aliases))

    def _object(self, item: Mapping[str, Any], options: pulumi.ResourceOptions) -> pulumi.Resource:
        place = ".".join(item["metadata"][key] for key in ("namespace", "name") if key in item["metadata"])
        name, token = f"{item['kind'].lower()}-{place}", f"kubernetes:{item['apiVersion']}:{item['kind']}"
        return pulumi.CustomResource(token, self.named(name), dict(item), options)
