"""The API server's settings for OIDC login, the audit log and the queues."""

import json
from dataclasses import dataclass, field
from typing import Any

from ...agent.shared.digest import digest
from ...config.derived.queues import api_server_flags
from ...config.derived.team_settings import LOGIN_PREFIX
from ...config.model.stack import Stack

_FILES, _LOGS = "/etc/kubernetes/gpucluster", "/var/log/kubernetes"
_READS = ["get", "list", "watch"]
# Logs who did what to which object. No rule records a body, which could contain a secret.
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "None", "nonResourceURLs": ["/healthz*", "/livez*", "/readyz*", "/version"]},
        {"level": "None", "userGroups": ["system:nodes"]},
        {
            "level": "None",
            "verbs": _READS,
            "users": ["system:apiserver", "system:kube-controller-manager", "system:kube-scheduler"],
        },
        {"level": "None", "verbs": ["get", "update"], "resources": [{"group": "coordination.k8s.io"}]},
        {"level": "Metadata"},
    ],
}


@dataclass
class ApiServerSettings:
    flags: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    volumes: list[dict[str, Any]] = field(default_factory=list)

    def add_file(self, flag: str, content: str) -> None:
        """The name has the content's digest, so an edit restarts the server and an undo finds the
        old file.
        """
        self.flags[flag] = f"{_FILES}/{flag}-{digest(content)}"
        self.files[self.flags[flag]] = content


def api_server_settings(stack: Stack) -> ApiServerSettings:
    settings, oidc, audit = ApiServerSettings(), stack.kubernetes.oidc, stack.kubernetes.audit_log
    settings.flags |= api_server_flags(stack)
    if oidc:
        settings.flags |= {
            "oidc-issuer-url": oidc.issuer_url,
            "oidc-client-id": oidc.client_id,
            "oidc-username-claim": oidc.username_claim,
            "oidc-username-prefix": LOGIN_PREFIX,
            "oidc-groups-claim": oidc.groups_claim,
            "oidc-groups-prefix": LOGIN_PREFIX,
            "oidc-signing-algs": "RS256,RS384,RS512,ES256,ES384,ES512,PS256,PS384,PS512",
        }
        if oidc.ca_bundle:
            settings.add_file("oidc-ca-file", oidc.ca_bundle)
    if audit or (oidc and audit is None):
        settings.add_file("audit-policy-file", json.dumps(_AUDIT_POLICY))
        settings.flags |= {
            "audit-log-path": f"{_LOGS}/audit.log",
            "audit-log-maxage": "90",
            "audit-log-maxbackup": "20",
            "audit-log-maxsize": "100",
        }
        settings.volumes.append(_volume("audit-log", _LOGS, read_only=False))
    if settings.files:
        settings.volumes.append(_volume("gpucluster", _FILES, read_only=True))
    return settings


def _volume(name: str, path: str, read_only: bool) -> dict[str, Any]:
    return {
        "name": name,
        "hostPath": path,
        "mountPath": path,
        "readOnly": read_only,
        "pathType": "DirectoryOrCreate",
    }
