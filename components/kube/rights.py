"""The parts of role bindings."""

from collections.abc import Iterable
from typing import Any

RBAC = "rbac.authorization.k8s.io"


def cluster_role(name: str) -> dict[str, Any]:
    return {"api_group": RBAC, "kind": "ClusterRole", "name": name}


def people(kind: str, names: Iterable[str], prefix: str) -> list[dict[str, str]]:
    return [{"api_group": RBAC, "kind": kind, "name": prefix + name} for name in sorted(set(names))]


def account(name: str, namespace: str) -> dict[str, str]:
    return {"kind": "ServiceAccount", "name": name, "namespace": namespace}
