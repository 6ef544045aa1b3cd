"""Restarts a node's device plugin when its settings have changed, or it has replaced another."""

import time
from collections.abc import Mapping
from typing import Any

from ...agent.kubernetes.own_node import STEADY_SECONDS
from ...agent.kubernetes.pods import is_ending
from ...config.modes import MODE_LABEL
from ...kube.client import ApiClient, is_ready
from ..node_metadata import PLUGIN_ANNOTATION
from . import Request
from .probes import holds_within

_PATIENCE = 120
_NVIDIA_PLUGINS = {
    "standalone": {"namespace": "kube-system", "selector": "name=nvidia-device-plugin"},
    "operator": {"namespace": "gpu-operator", "selector": "app=nvidia-device-plugin-daemonset"},
}


def reload_plugin(api: ApiClient, node: Request, plugin: Request) -> bool:
    """Restart the plugin if its settings changed.

    Running pods keep their devices. Returns whether a plugin pod that was ready was deleted.
    """
    name = node["metadata"]["name"]
    if node["metadata"].get("annotations", {}).get(PLUGIN_ANNOTATION) == plugin["settings"]:
        return False
    running = _pods(api, name, plugin)
    _end(api, running)
    api.patch(f"/api/v1/nodes/{name}", {"metadata": {"annotations": {PLUGIN_ANNOTATION: plugin["settings"]}}})
    return any(map(is_ready, running))


def hand_over(request: Request, secrets: Request) -> None:
    """Restart NVIDIA's device plugin after it has replaced the other copy (standalone or the operator's).

    Pulumi deletes the old copy last. The kubelet then drops the cards, although the new copy offers them too.
    """
    api, old = ApiClient(secrets["kubeconfig"]), _NVIDIA_PLUGINS[request["owner"]]
    [new] = (plugin for plugin in _NVIDIA_PLUGINS.values() if plugin is not old)
    listed = list(api.items("/api/v1/nodes", labelSelector=f"{MODE_LABEL}=device-plugin"))
    nodes = [node["metadata"]["name"] for node in listed if is_ready(node)]
    nodes = [node for node in nodes if _pods(api, node, new)]
    holds_within(_PATIENCE, lambda: not any(_pods(api, node, old) for node in nodes))
    for node in nodes:
        _end(api, _pods(api, node, new))
    await_plugins(api, dict.fromkeys(nodes, new))


def await_plugins(api: ApiClient, plugins: Mapping[str, Request]) -> None:
    """Wait for the new plugins.

    Until they run, the Nodes show what the old plugins offered. A timeout is no error here, because `verify`
    checks the result at the end of the run.
    """

    def is_back(node: str) -> bool:
        return any(is_ready(pod) and not is_ending(pod) for pod in _pods(api, node, plugins[node]))

    if plugins:
        print(f"waiting for the new device plugin on {', '.join(plugins)}", flush=True)
        holds_within(_PATIENCE, lambda: all(map(is_back, plugins)))
        time.sleep(STEADY_SECONDS)


def _end(api: ApiClient, pods: list[Any]) -> None:
    for place in (pod["metadata"] for pod in pods):
        api.delete(f"/api/v1/namespaces/{place['namespace']}/pods/{place['name']}")


def _pods(api: ApiClient, node: str, plugin: Request) -> list[Any]:
    path = f"/api/v1/namespaces/{plugin['namespace']}/pods"
    return list(
        api.get(path, labelSelector=plugin["selector"], fieldSelector=f"spec.nodeName={node}")["items"]
    )
