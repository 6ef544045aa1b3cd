"""What the device plugins share: their runtime, their tolerations, and the shape of a plain DaemonSet."""

from dataclasses import dataclass
from typing import Any

from ..agent.health.signals import XIDS
from ..agent.shared.digest import digest
from ..agent.shared.merge import deep_merge
from ..config.model.stack import Stack
from ..kube.charts import ANY_TAINT

RUNTIME_CLASS = "nvidia"
PLUGIN_NAMESPACE = "kube-system"
SETTINGS_ANNOTATION = "gpucluster.io/settings"
KUBELET_PLUGINS = "/var/lib/kubelet/device-plugins"


@dataclass(frozen=True)
class DaemonSet:
    """`spec` already includes the values from the stack file."""

    name: str
    spec: dict[str, Any]


def daemon_set(
    stack: Stack, addon: str, name: str, pod: dict[str, Any], settings: str | None = None
) -> DaemonSet:
    """A plugin that runs `pod`, and restarts when the text of its `settings` changes."""
    metadata: dict[str, Any] = {"labels": {"name": name}}
    if settings is not None:
        metadata["annotations"] = {SETTINGS_ANNOTATION: digest(settings)}
    ours = {
        "selector": {"matchLabels": {"name": name}},
        "updateStrategy": rolling_update(max_unavailable(stack)),
        "template": {
            "metadata": metadata,
            "spec": {"priorityClassName": "system-node-critical", "tolerations": ANY_TAINT, **pod},
        },
    }
    return DaemonSet(name, deep_merge(ours, stack.addons.settings(addon).values))


def rolling_update(at_once: int) -> dict[str, Any]:
    return {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": at_once}}


def max_unavailable(stack: Stack) -> int:
    """Updates one node at a time.

    Each parked node adds one, because a node that is off would count as unavailable for ever, and block the
    update.
    """
    return 1 + sum(node.parked for node in stack.nodes if node.mode)


def spare_harmless_xids() -> list[dict[str, str]]:
    """A plugin's environment. By default it withdraws a card until its next restart for almost any XID."""
    harmless = sorted(number for number, signal in XIDS.items() if signal.verdict == "harmless")
    return [{"name": "DP_DISABLE_HEALTHCHECKS", "value": ",".join(map(str, harmless))}]
