"""Workload namespaces."""

import pulumi
import pulumi_kubernetes as k8s

from ..config.stack import Stack
from ..kube.addon import SITE_CONFIG
from ..kube.feature import Feature, Target
from .site import site_files


class Workloads(Feature):
    def __init__(self, stack: Stack, target: Target) -> None:
        super().__init__("gpucluster:workloads:Workloads", "workloads", target)
        self.namespaces: dict[str, pulumi.Resource] = {}
        site = site_files(stack)
        for name, settings in sorted(stack.namespaces.items()):
            self.namespaces[name] = k8s.core.v1.Namespace(
                self.named(f"namespace-{name}"),
                metadata={"name": name, "labels": settings.labels},
                # Deleting a namespace takes every claim and VM in it.
                opts=self.options(retain_on_delete=not settings.delete_on_removal),
            )
            if site:
                self.config_map(SITE_CONFIG, name, site, self.namespaces[name])
        self.register_outputs({})
