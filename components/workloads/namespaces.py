"""Workload namespaces."""

import pulumi_kubernetes as k8s

from ..config.stack import Stack
from ..kube.feature import Feature, Target


class Workloads(Feature):
    def __init__(self, stack: Stack, target: Target) -> None:
        super().__init__("gpucluster:workloads:Workloads", "workloads", target)
        for name, settings in sorted(stack.namespaces.items()):
            k8s.core.v1.Namespace(
                self.named(f"namespace-{name}"),
                metadata={"name": name, "labels": settings.labels},
                # Deleting a namespace takes every claim and VM in it.
                opts=self.options(retain_on_delete=not settings.delete_on_removal),
            )
        self.register_outputs({})
