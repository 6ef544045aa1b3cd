"""The base of the components that put things into a running cluster."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pulumi
import pulumi_kubernetes as k8s
from pydantic import SecretStr

from .addon import Chart
from .sources import chart_location

PRIVILEGED = {"pod-security.kubernetes.io/enforce": "privileged"}
_HELM_TIMEOUT_SECONDS = 900


@dataclass(frozen=True)
class Target:
    """The cluster that a feature goes into."""

    parent: pulumi.Resource
    prefix: str
    provider: k8s.Provider
    after: tuple[pulumi.Resource, ...]
    identity: pulumi.Resource
    """Objects go with this resource, so that a destroy needs no API."""


class Feature(pulumi.ComponentResource):
    def __init__(self, type_token: str, name: str, target: Target) -> None:
        super().__init__(type_token, target.prefix + name, None, pulumi.ResourceOptions(parent=target.parent))
        self._target = target

    def named(self, name: str) -> str:
        return self._target.prefix + name

    def options(self, *after: pulumi.Resource, **more: Any) -> pulumi.ResourceOptions:
        return pulumi.ResourceOptions(
            parent=self,
            provider=self._target.provider,
            depends_on=[*self._target.after, *after],
            deleted_with=self._target.identity,
            **more,
        )

    def namespace(self, name: str, labels: Mapping[str, str] = PRIVILEGED) -> k8s.core.v1.Namespace:
        return k8s.core.v1.Namespace(
            self.named(name), metadata={"name": name, "labels": dict(labels)}, opts=self.options()
        )

    def install(self, chart: Chart, *after: pulumi.Resource, **release_args: Any) -> k8s.helm.v3.Release:
        """A real Helm release, as several charts rely on hooks."""
        return k8s.helm.v3.Release(
            self.named(chart.release),
            name=chart.release,
            namespace=chart.namespace,
            values=mark_secrets(chart.values),
            opts=self.options(*after),
            **{
                "timeout": _HELM_TIMEOUT_SECONDS,
                "max_history": 10,
                **chart_location(chart.pin),
                **release_args,
            },
        )


def mark_secrets(value: Any) -> Any:
    """Turn each secret of the stack file into a secret of Pulumi, and leave the rest readable."""
    if isinstance(value, SecretStr):
        return pulumi.Output.secret(value.get_secret_value())
    if isinstance(value, Mapping):
        return {key: mark_secrets(item) for key, item in value.items()}
    if isinstance(value, list):
        return [mark_secrets(item) for item in value]
    return value
