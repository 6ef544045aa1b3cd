"""Join tokens: random, for one join, and known only to that host's memory and to the API."""

import asyncio
import contextlib
import hashlib
import json
import secrets
import string
import time
from datetime import datetime, timedelta, timezone
from typing import Any

import pulumi

from ...agent.contract import requests
from ...config.model.stack import Stack
from ...kube.client import ApiClient, ApiError
from ...kube.threads import in_own_thread

_SECRETS = "/api/v1/namespaces/kube-system/secrets"
_LIFETIME = timedelta(minutes=15)
_ALPHABET = string.ascii_lowercase + string.digits
_PATIENCE = 20


def token_id(node: str) -> str:
    """The token's public part. It names the Secret, so a new token replaces one that a killed run left."""
    return "".join(_ALPHABET[byte % len(_ALPHABET)] for byte in hashlib.sha256(node.encode()).digest()[:6])


def new_token(node: str) -> str:
    return f"{token_id(node)}.{''.join(secrets.choice(_ALPHABET) for _ in range(16))}"


def token_secret(token: str, node: str, now: datetime) -> dict[str, Any]:
    public, private = token.split(".")
    return {
        "metadata": {"name": f"bootstrap-token-{public}"},
        "type": "bootstrap.kubernetes.io/token",
        "stringData": {
            "description": f"gpucluster: the join of {node}",
            "token-id": public,
            "token-secret": private,
            "expiration": (now + _LIFETIME).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "usage-bootstrap-authentication": "true",
            "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
        },
    }


class JoinTokens:
    def __init__(self, stack: Stack, cluster: str, kubeconfig: pulumi.Output[str]) -> None:
        self._logins = {node.name: node.login for node in stack.nodes}
        self._cluster, self._kubeconfig = cluster, kubeconfig
        self._tokens: dict[str, str] = {}

    async def arm(self, node: str, again: bool = False) -> None:
        """Send a token to the host, and make it valid in the API if the host needs it.

        A failure does not stop the run, because the joining host reports what it lacks. `again` is for a
        retry, when the host may be rebooting or may still be joining with the same token.
        """
        token = self._tokens.setdefault(node, new_token(node))
        api = ApiClient(await self._kubeconfig.future() or "", _PATIENCE, timeout=5)
        trouble = await in_own_thread(self._arm, api, node, token, 0 if again else _PATIENCE)
        if trouble and not again:
            pulumi.log.warn(f"{node}: it got no join token: {trouble}")

    async def disarm(self, node: str) -> None:
        self._tokens.pop(node, None)
        api = ApiClient(await self._kubeconfig.future() or "", patience=0, timeout=5)
        with contextlib.suppress(ApiError):  # The token expires by itself.
            await in_own_thread(api.delete, _path(node))

    def _arm(self, api: ApiClient, node: str, token: str, patience: float) -> Exception | None:
        # Imported late, as SSH is slow to import and only a join needs it.
        from ..transport import delivery, ssh

        request = requests.TokenRequest(cluster=self._cluster, node=node, token=token)
        deadline = time.monotonic() + patience
        while True:
            try:
                answer = asyncio.run(delivery.deliver_once(self._logins[node], requests.JOIN_TOKEN, request))
                if json.loads(answer.splitlines()[-1]):
                    api.delete(_path(node))
                    api.post(_SECRETS, token_secret(token, node, datetime.now(timezone.utc)))
                return None
            except (ssh.AgentRefused, ApiError) as error:
                return error
            except ssh.Unreachable as error:
                if time.monotonic() >= deadline:
                    return error
                time.sleep(1)


def _path(node: str) -> str:
    return f"{_SECRETS}/bootstrap-token-{token_id(node)}"
