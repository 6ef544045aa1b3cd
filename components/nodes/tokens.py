"""Join tokens: derived, so never stale, and known to the API only around a join."""

import asyncio
import contextlib
from datetime import datetime, timedelta, timezone
from typing import Any

import pulumi

from ..kube.client import ApiClient, ApiError
from .pki import Identity

_SECRETS = "/api/v1/namespaces/kube-system/secrets"
_LIFETIME = timedelta(minutes=15)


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
    def __init__(
        self, identity: pulumi.Output[Identity], kubeconfig: pulumi.Output[str], founder: str
    ) -> None:
        self._identity, self._kubeconfig, self._founder = identity, kubeconfig, founder

    async def arm(self, node: str) -> None:
        """A failure stops nothing: a member needs no token, and a joining host names what it lacks."""
        # Before the first control plane has started, there is no API to wait for.
        api, secret = await self._open(node, patience=0 if node == self._founder else 20)
        try:
            await asyncio.to_thread(api.delete, f"{_SECRETS}/{secret['metadata']['name']}")
            await asyncio.to_thread(api.post, _SECRETS, secret)
        except ApiError as error:
            if node != self._founder:
                pulumi.log.warn(f"{node}: its join token could not be armed, as {error}.")

    async def disarm(self, node: str) -> None:
        api, secret = await self._open(node, patience=0)
        with contextlib.suppress(ApiError):  # It expires by itself.
            await asyncio.to_thread(api.delete, f"{_SECRETS}/{secret['metadata']['name']}")

    async def _open(self, node: str, patience: float) -> tuple[ApiClient, dict[str, Any]]:
        identity, kubeconfig = await self._identity.future(), await self._kubeconfig.future()
        assert identity and kubeconfig, "hooks run only in an update, where both are known"
        secret = token_secret(identity.join_token(node), node, datetime.now(timezone.utc))
        return ApiClient(kubeconfig, patience, timeout=5), secret
