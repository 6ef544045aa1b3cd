"""The network policy that keeps other teams out."""

from typing import Any

from ..config.stack import Stack

TEAM_LABEL = "gpucluster.io/team"


def isolation_policy(stack: Stack, namespace: str) -> dict[str, Any]:
    """A NetworkPolicy's `spec`. It guards the way in, as other teams can edit their own policies."""
    if not stack.namespaces[namespace].isolated:
        no_pod = [{"key": TEAM_LABEL, "operator": operator} for operator in ("Exists", "DoesNotExist")]
        return {"pod_selector": {"match_expressions": no_pod}, "policy_types": ["Ingress"]}
    sources = [
        {"namespace_selector": {"match_labels": {TEAM_LABEL: namespace}}},
        # Add-ons, such as the ingress.
        {"namespace_selector": {"match_expressions": [{"key": TEAM_LABEL, "operator": "DoesNotExist"}]}},
        {"ip_block": {"cidr": "0.0.0.0/0", "except_": [stack.kubernetes.pod_cidr]}},
    ]
    return {"pod_selector": {}, "policy_types": ["Ingress"], "ingress": [{"from_": sources}]}
