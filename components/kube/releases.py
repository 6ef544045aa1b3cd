"""Helm releases that the cluster has and the state does not: after a killed run, or a lost state."""

import asyncio
import base64
import gzip
import json
from collections.abc import Mapping
from typing import Any

import pulumi

from .client import ApiClient, ApiError

OURS = "Installed by gpucluster"
"""A release's description. Someone else's release of the same name is never taken over."""


def recovery_hooks(prefix: str, kubeconfig: pulumi.Output[str]) -> pulumi.ResourceHookBinding:
    def hook(name: str, creating: bool) -> pulumi.ResourceHook:
        async def run(args: pulumi.ResourceHookArgs) -> None:
            inputs, api = args.new_inputs or {}, ApiClient(await kubeconfig.future() or "")
            try:
                await asyncio.to_thread(make_way, api, inputs["namespace"], inputs["name"], creating)
            except ApiError as error:
                pulumi.log.warn(f"{args.name}: its history could not be checked, as {error}.")

        return pulumi.ResourceHook(prefix + name, run)

    return pulumi.ResourceHookBinding(
        before_create=[hook("take-over-release", creating=True)],
        before_update=[hook("unblock-release", creating=False)],
    )


def make_way(api: ApiClient, namespace: str, name: str, creating: bool) -> None:
    """Changes Helm's record alone. The install that follows finds its objects there, and keeps them."""
    secrets = f"/api/v1/namespaces/{namespace}/secrets"
    history = api.get(secrets, labelSelector=f"owner=helm,name={name}")["items"]
    if not history:
        return
    last = max(history, key=lambda secret: int(secret["metadata"]["labels"]["version"]))
    release = _decode(last["data"]["release"])
    if status := next_status(release["info"], creating):
        release["info"]["status"] = status
        change = {"metadata": {"labels": {"status": status}}, "data": {"release": _encode(release)}}
        api.patch(f"{secrets}/{last['metadata']['name']}", change)


def next_status(info: Mapping[str, Any], creating: bool) -> str | None:
    """Helm upgrades from `failed`, and with `replace` installs over that or `uninstalled`."""
    if info["status"].startswith("pending-") or info["status"] == "uninstalling":
        return "failed"
    return (
        "uninstalled"
        if creating and info["status"] == "deployed" and info.get("description") == OURS
        else None
    )


def _decode(stored: str) -> Any:
    return json.loads(gzip.decompress(base64.b64decode(base64.b64decode(stored))))


def _encode(release: object) -> str:
    return base64.b64encode(base64.b64encode(gzip.compress(json.dumps(release).encode()))).decode()
