"""HAMi's release, and its per-node settings."""

import json
from typing import Any

from ..config.containers import HAMI_SELECTOR, container_pools
from ..config.hami_nodes import node_settings, pool_settings, user_entries
from ..config.stack import Stack
from ..config.versions import HAMI_CERTGEN
from ..kube.addon import Chart, chart_for, controller_tolerations
from .plugins import ANY_TAINT, RUNTIME_CLASS, SETTINGS_ANNOTATION, digest, rolling_update

HAMI_NAMESPACE = "hami-system"
NODE_CONFIG = "hami-node-config"
IGNORED_BY_HAMI = {"hami.io/webhook": "ignore"}


def hami_chart(stack: Stack) -> Chart:
    ours = {"scheduler": _scheduler(stack), "devicePlugin": _plugin(stack)}
    return chart_for(stack, "hami", "hami", HAMI_NAMESPACE, ours)


def node_config(stack: Stack) -> dict[str, str]:
    """Kept apart from the release, so that a new node costs no Helm upgrade and is listed before it joins."""
    entries = [node_settings(stack, node) for node in stack.nodes if node.mode == "hami"]
    return {"config.json": json.dumps({"nodeconfig": entries}, indent=2) + "\n"}


def scheduler_name(chart: Chart) -> str:
    """The scheduler's Deployment, by the chart's rule for names."""
    name = chart.values.get("nameOverride") or chart.release
    derived = chart.release if name in chart.release else f"{chart.release}-{name}"
    return f"{chart.values.get('fullnameOverride') or derived}-scheduler"


def _scheduler(stack: Stack) -> dict[str, Any]:
    tolerations = controller_tolerations(stack)
    return {
        "defaultSchedulerPolicy": {
            "nodeSchedulerPolicy": stack.hami.node_policy,
            "gpuSchedulerPolicy": stack.hami.gpu_policy,
        },
        # The chart takes both of these images from third parties' copies.
        "kubeScheduler": {"image": _official_image("kube-scheduler", f"v{stack.kubernetes.version}")},
        "patch": {
            "imageNew": _official_image("ingress-nginx/kube-webhook-certgen", HAMI_CERTGEN),
            "tolerations": tolerations,
        },
        # The chart's NodePort would open the unauthenticated extender on every node.
        "service": {"type": "ClusterIP"},
        "tolerations": tolerations,
    }


def _official_image(repository: str, tag: str) -> dict[str, str]:
    return {"registry": "registry.k8s.io", "repository": repository, "tag": tag}


def _plugin(stack: Stack) -> dict[str, Any]:
    pools = container_pools(stack, "hami")
    operator_driver = any(pool.driver.install == "operator" for _, pool, _ in pools)
    # The plugin reads its settings once. The digest leaves the node lists out, or a new node would
    # restart every plugin.
    settings = [{name: pool_settings(stack, gpu) for name, _, gpu in pools}, user_entries(stack)]
    return {
        "nvidiaNodeSelector": HAMI_SELECTOR,
        "tolerations": ANY_TAINT,
        "runtimeClassName": RUNTIME_CLASS,
        "createRuntimeClass": False,
        "deviceListStrategy": "envvar",
        "nvidiaDriverRoot": "/run/nvidia/driver" if operator_driver else "/",
        "gpuOperatorToolkitReady": {"enabled": operator_driver},
        "nodeConfiguration": {"externalConfigName": NODE_CONFIG},
        "podAnnotations": {SETTINGS_ANNOTATION: digest(settings)},
        "service": {"type": "ClusterIP"},
        "updateStrategy": rolling_update(stack),
    }
