"""Restarts a node's device plugin when the settings that it read at its start have changed."""

from ...kube.client import ApiClient
from ..names import PLUGIN_ANNOTATION
from . import Request


def reload_plugin(api: ApiClient, node: Request, plugin: Request) -> None:
    """Running pods keep their devices."""
    name = node["metadata"]["name"]
    if node["metadata"].get("annotations", {}).get(PLUGIN_ANNOTATION) == plugin["settings"]:
        return
    pods = f"/api/v1/namespaces/{plugin['namespace']}/pods"
    for pod in api.get(pods, labelSelector=plugin["selector"], fieldSelector=f"spec.nodeName={name}")[
        "items"
    ]:
        api.delete(f"{pods}/{pod['metadata']['name']}")
    api.patch(f"/api/v1/nodes/{name}", {"metadata": {"annotations": {PLUGIN_ANNOTATION: plugin["settings"]}}})
