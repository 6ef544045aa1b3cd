"""The account through which CosmicAC manages the cluster."""

from typing import Any

import pulumi_kubernetes as k8s

from ..config.stack import Stack
from ..kube import rights
from ..kube.feature import Feature, Target

ACCOUNT, ROLE, BINDING = (f"subcluster-manager-{kind}" for kind in ("sa", "role", "binding"))
_READ = ["get", "list", "watch"]
_WRITE = [*_READ, "create", "update", "patch", "delete"]
# The platform publishes no rules. These follow from what its jobs are made of.
_INFERRED = [
    ("", "nodes namespaces events resourcequotas pods/log", _READ),
    ("", "pods services configmaps secrets persistentvolumeclaims", _WRITE),
    ("apps", "daemonsets deployments", _READ),
    ("storage.k8s.io", "storageclasses", _READ),
    ("kubevirt.io", "kubevirts", _READ),
    ("kubevirt.io", "virtualmachines virtualmachineinstances", _WRITE),
    ("subresources.kubevirt.io", "*", ["get", "update"]),
    ("cdi.kubevirt.io", "datavolumes datavolumes/source", _WRITE),
    ("k8s.cni.cncf.io", "network-attachment-definitions", _WRITE),
    ("networking.k8s.io", "networkpolicies", _WRITE),
]


def manager_rules(stack: Stack) -> list[Any]:
    own = [rule.model_dump() for rule in stack.cosmicac.manager_rules]
    return [{key: value or None for key, value in rule.items()} for rule in own] or [
        {"api_groups": [group], "resources": resources.split(), "verbs": verbs}
        for group, resources, verbs in _INFERRED
    ]


class CosmicAcManager(Feature):
    def __init__(self, stack: Stack, target: Target) -> None:
        super().__init__("gpucluster:platforms:CosmicAcManager", "cosmicac", target)
        self.token = self.account_token(ACCOUNT, "kube-system")
        role = k8s.rbac.v1.ClusterRole(
            self.named(ROLE), metadata={"name": ROLE}, rules=manager_rules(stack), opts=self.options()
        )
        k8s.rbac.v1.ClusterRoleBinding(
            self.named(BINDING),
            metadata={"name": BINDING},
            role_ref=rights.cluster_role(ROLE),
            subjects=[rights.account(ACCOUNT, "kube-system")],
            opts=self.options(role),
        )
        self.register_outputs({})
