"""The ConfigMaps of maintenance slots and of quarantined nodes. A kubelet may change only its own entry."""

import json
from typing import Any

from ..contract.health import ROLL_NAME
from ..core.errors import CommandFailed
from ..core.host import Host
from .api import kubectl
from .slots import NAME

_RBAC = "rbac.authorization.k8s.io"
_ADMISSION = "admissionregistration.k8s.io/v1"
_OTHERS_ARE_KEPT = (
    "variables.before.all(node, node == variables.own || node in variables.after) && "
    "variables.after.all(node, node == variables.own || "
    "(node in variables.before && variables.before[node] == variables.after[node]))"
)
# A kubelet must not change these fields. The heartbeat is an annotation, an owner reference could get the
# ConfigMap garbage-collected, and `immutable` would freeze it.
_FIXED_FIELDS = (
    "binaryData",
    "immutable",
    "metadata.annotations",
    "metadata.finalizers",
    "metadata.labels",
    "metadata.ownerReferences",
)


def install(host: Host) -> None:
    """Apply these objects from a control plane. Nodes then need only their kubelet's credentials."""
    listing = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects()})
    flags = ("--server-side", "--force-conflicts", "--validate=false", "--filename=-")
    failures = []

    def applied() -> bool:
        try:
            kubectl(host, "apply", *flags, stdin=listing)
        except CommandFailed as failure:  # The API is briefly unreachable whenever its address moves.
            failures.append(failure)
            return False
        return True

    if not host.wait_for(applied, timeout=120, pause=1):
        raise failures[-1]


def objects() -> list[dict[str, Any]]:
    metadata = {"name": NAME, "namespace": "kube-system"}
    config_maps = {"apiGroups": [""], "resources": ["configmaps"], "resourceNames": [NAME, ROLL_NAME]}
    return [
        {
            "apiVersion": _ADMISSION,
            "kind": "ValidatingAdmissionPolicy",
            "metadata": {"name": NAME},
            "spec": _policy({**config_maps, "apiVersions": ["v1"], "operations": ["UPDATE"]}),
        },
        {
            "apiVersion": _ADMISSION,
            "kind": "ValidatingAdmissionPolicyBinding",
            "metadata": {"name": NAME},
            "spec": {"policyName": NAME, "validationActions": ["Deny"]},
        },
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata},
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata | {"name": ROLL_NAME}},
        {
            "apiVersion": f"{_RBAC}/v1",
            "kind": "Role",
            "metadata": metadata,
            "rules": [{**config_maps, "verbs": ["get", "patch"]}],
        },
        {
            "apiVersion": f"{_RBAC}/v1",
            "kind": "RoleBinding",
            "metadata": metadata,
            "roleRef": {"apiGroup": _RBAC, "kind": "Role", "name": NAME},
            "subjects": [{"apiGroup": _RBAC, "kind": "Group", "name": "system:nodes"}],
        },
    ]


def _policy(rule: dict[str, Any]) -> dict[str, Any]:
    unchanged = (
        f"(has(object.{field}) ? has(oldObject.{field}) && object.{field} == oldObject.{field} "
        f": !has(oldObject.{field}))"
        for field in _FIXED_FIELDS
    )
    return {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [rule]},
        "matchConditions": [{"name": "by-a-node", "expression": "'system:nodes' in request.userInfo.groups"}],
        "variables": [
            {"name": "own", "expression": "request.userInfo.username.replace('system:node:', '', 1)"},
            {"name": "before", "expression": "has(oldObject.data) ? oldObject.data : {}"},
            {"name": "after", "expression": "has(object.data) ? object.data : {}"},
        ],
        "validations": [
            {
                "expression": " && ".join([_OTHERS_ARE_KEPT, *unchanged]),
                "message": "A node may change only its own maintenance slot.",
                "reason": "Forbidden",
            }
        ],
    }
