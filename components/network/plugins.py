"""Multus, ovs-cni and Whereabouts. Upstream's manifests are samples, so we mend their DaemonSets."""

import json
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from ..agent.record import digest
from ..agent.steps.open_vswitch import LABEL
from ..config.stack import Stack
from ..config.versions import MULTUS_IMAGE, OVS_CNI_IMAGE
from ..kube.addon import ANY_TAINT, Chart, chart_for
from ..kube.downloads import explained
from ..kube.manifests import Manifest, read_manifest
from ..kube.merge import deep_merge

NAMESPACE = "kube-system"
_MULTUS_FILE = "daemon-config.json"
# Else any pod could join any namespace's network. Unless others are named, those of `default` stay open.
_ISOLATION = {"namespaceIsolation": True, "globalNamespaces": NAMESPACE}


@dataclass(frozen=True)
class Plugin:
    daemon_set: dict[str, Any]
    rest: Manifest
    config_map: dict[str, Any] | None = None


def multus(stack: Stack) -> Plugin:
    manifest = read_manifest(stack, "multus", NAMESPACE)
    with _of_the_known_shape(stack, "multus"):
        daemon_set, rest = manifest.take("DaemonSet")
        config_map, rest = rest.take("ConfigMap")
        settings = json.loads(config_map["data"].get(_MULTUS_FILE, "")) | _ISOLATION
    config_map["data"][_MULTUS_FILE] = json.dumps(settings, sort_keys=True)
    template = daemon_set["spec"]["template"]
    template["metadata"].setdefault("annotations", {})["gpucluster.io/settings"] = digest(settings)
    for container in template["spec"]["containers"]:
        # At the sample's limit it is killed when many pods start, and then no pod starts on its node.
        container["resources"] = {"requests": {"cpu": "100m", "memory": "256Mi"}}
    return Plugin(_mended(stack, "multus", daemon_set, MULTUS_IMAGE), rest, config_map)


def ovs_cni(stack: Stack) -> Plugin:
    manifest = read_manifest(stack, "ovsCni", NAMESPACE)
    with _of_the_known_shape(stack, "ovsCni"):
        daemon_set, rest = manifest.take("DaemonSet")
    daemon_set["spec"]["template"]["spec"].setdefault("nodeSelector", {})[LABEL] = "true"
    return Plugin(_mended(stack, "ovsCni", daemon_set, OVS_CNI_IMAGE), rest)


def whereabouts_chart(stack: Stack) -> Chart:
    version = stack.addons.pin("whereabouts").version
    limits = {"resources": {"limits": {"memory": "512Mi"}}}  # It watches pods, in 50Mi by default.
    values = {
        "fullnameOverride": "whereabouts",
        "image": {"tag": f"v{version.removeprefix('v')}"},
        "tolerations": ANY_TAINT,
        "nodeSliceController": {"enabled": False},
        "reconciler": limits,
        **limits,
    }
    return chart_for(stack, "whereabouts", "whereabouts", NAMESPACE, values)


def _of_the_known_shape(stack: Stack, key: str) -> AbstractContextManager[None]:
    return explained(key, stack.addons.pin(key).source, "Use the release's own manifest, with one DaemonSet.")


def _mended(stack: Stack, key: str, daemon_set: dict[str, Any], image: str) -> dict[str, Any]:
    pod = daemon_set["spec"]["template"]["spec"]
    pod |= {"tolerations": ANY_TAINT, "priorityClassName": "system-node-critical"}
    # Even at a tag, the manifests name images that move.
    for container in (*pod.get("initContainers", []), *pod["containers"]):
        container["image"] = image.format(version=stack.addons.pin(key).version)
    return daemon_set | {"spec": deep_merge(daemon_set["spec"], stack.addons.settings(key).values)}
