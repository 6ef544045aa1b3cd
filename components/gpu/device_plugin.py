"""NVIDIA's device plugin as a plain DaemonSet, for clusters without the operator."""

from typing import Any

from ..agent.shared.merge import deep_merge
from ..agent.steps.nvidia.granted_cards import REQUESTS
from ..config.add_ons.containers import DEVICE_PLUGIN
from ..config.derived.container_pools import STANDALONE_PLUGIN_SELECTOR
from ..config.model.stack import Stack
from .plugins import KUBELET_PLUGINS, RUNTIME_CLASS, DaemonSet, daemon_set, spare_harmless_xids


def device_plugin(stack: Stack) -> DaemonSet:
    container = {
        "name": "nvidia-device-plugin",
        "image": DEVICE_PLUGIN.image(stack),
        "env": spare_harmless_xids(),
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [{"name": "device-plugins", "mountPath": KUBELET_PLUGINS}],
    }
    pod = {
        "nodeSelector": STANDALONE_PLUGIN_SELECTOR,
        "runtimeClassName": RUNTIME_CLASS,
        "automountServiceAccountToken": False,
        "containers": [container],
        "volumes": [{"name": "device-plugins", "hostPath": {"path": KUBELET_PLUGINS}}],
    }
    plugin = daemon_set(stack, "devicePlugin", "nvidia-device-plugin", pod)
    # Add the mount last, because a list in the user's values replaces the default list.
    return DaemonSet(plugin.name, _seeing_all_cards(plugin.spec))


def _seeing_all_cards(spec: dict[str, Any]) -> dict[str, Any]:
    """Gives the plugin access to all cards.

    In an unprivileged container, the NVIDIA toolkit ignores the image's NVIDIA_VISIBLE_DEVICES, but obeys
    this mount.
    """
    pod = spec["template"]["spec"]
    mount = {"name": "all-cards", "mountPath": f"{REQUESTS}/all", "readOnly": True}
    volume = {"name": "all-cards", "hostPath": {"path": "/dev/null", "type": "CharDevice"}}
    containers = [
        container | {"volumeMounts": [*(container.get("volumeMounts") or []), mount]}
        for container in pod["containers"]
    ]
    changed = {"containers": containers, "volumes": [*(pod.get("volumes") or []), volume]}
    return deep_merge(spec, {"template": {"spec": changed}})
