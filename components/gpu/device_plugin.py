"""NVIDIA's device plugin as a plain DaemonSet, for clusters without the operator."""

from ..config.containers import STANDALONE_PLUGIN_SELECTOR
from ..config.stack import Stack
from .plugins import KUBELET_PLUGINS, RUNTIME_CLASS, DaemonSet, daemon_set


def device_plugin(stack: Stack) -> DaemonSet:
    container = {
        "name": "nvidia-device-plugin",
        "image": stack.addons.image("devicePlugin"),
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
    return daemon_set(stack, "devicePlugin", "nvidia-device-plugin", pod)
