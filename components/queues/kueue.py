"""Kueue's release."""

from dataclasses import replace
from typing import Any

import yaml

from ..config import modes
from ..config.add_ons.queues import KUEUE
from ..config.derived.queues import CORES, MANAGED_LABEL, queue_pools
from ..config.model.stack import Stack
from ..kube.charts import Chart, chart_for, controller_tolerations


def kueue_chart(stack: Stack) -> Chart:
    tag = f"v{KUEUE.pinned(stack).version.removeprefix('v')}"
    manager = {
        "image": {"repository": KUEUE.images["manager"], "tag": tag, "pullPolicy": "IfNotPresent"},
        "priorityClassName": "system-cluster-critical",
        "resources": {"requests": {"cpu": "100m"}, "limits": {"memory": "2Gi"}},
    }
    ours = {
        "controllerManager": {"manager": manager, "tolerations": controller_tolerations(stack)},
        "managerConfig": {"controllerManagerConfigYaml": yaml.safe_dump(configuration(stack))},
    }
    # While an APIService has no running pod, no namespace of the cluster can be deleted.
    return replace(chart_for(stack, KUEUE, "kueue", ours), without="templates/visibility/")


def controller_name(chart: Chart) -> str:
    return f"{chart.values.get('fullnameOverride') or chart.release}-controller-manager"


def configuration(stack: Stack) -> dict[str, Any]:
    return {
        "apiVersion": "config.kueue.x-k8s.io/v1beta2",
        "kind": "Configuration",
        "health": {"healthProbeBindAddress": ":8081"},
        "metrics": {"bindAddress": ":8443"},
        "webhook": {"port": 9443},
        "leaderElection": _election(stack),
        "controller": {"groupKindConcurrency": {"Job.batch": 5, "Pod": 5, "Workload.kueue.x-k8s.io": 10}},
        "clientConnection": {"qps": 300, "burst": 500},
        # The chart copies this to the webhooks, which fail closed.
        "managedJobsNamespaceSelector": {"matchLabels": {MANAGED_LABEL: "true"}},
        "integrations": {"frameworks": ["batch/job", "pod"]},
        # Work that has not started within the time is queued again. Work that has started is left alone.
        "waitForPodsReady": {"timeout": "1h", "recoveryTimeout": "0s", "blockAdmission": False},
        # Of Kueue's strategies, this one takes borrowed GPUs from another borrower the least often.
        "fairSharing": {"preemptionStrategies": ["LessThanOrEqualToFinalShare"]},
        "resources": {"quotaCheckStrategy": "IgnoreUndeclared", "transformations": _parts_of_cards(stack)},
        "featureGates": {
            # Otherwise a team's high priority would put its jobs before those of other teams.
            "PrioritySortingWithinCohort": False,
            # Otherwise a cordon of a node whose pod has finished could stop the Job's other pods.
            "TASFailedNodeReplacementFailFast": False,
            "VisibilityOnDemand": False,
        },
    }


def _election(stack: Stack) -> dict[str, Any]:
    """A single pod holds no election.

    A pod that has waited for the lease admits work up to a lease's duration before it reads the cohorts.
    Meanwhile it sees no idle GPU outside a team's share, and stops the team's Jobs for a new notebook.
    The price is that two pods act for the seconds of a rollout. Stopping the old one first would take the
    webhooks away while the same run writes the queues.
    """
    manager = stack.addons.settings(KUEUE.key).values.get("controllerManager")
    if not isinstance(manager, dict) or manager.get("replicas", 1) == 1:
        return {"leaderElect": False}
    # The times outlast a restart of the only API server. Kueue exits when it cannot renew its lease, and
    # hangs if it starts while the API is away. Until then, queued teams could create no pod.
    return {
        "leaderElect": True,
        "resourceName": "c1f6bfd2.kueue.x-k8s.io",
        "leaseDuration": "90s",
        "renewDeadline": "75s",
    }


def _parts_of_cards(stack: Stack) -> list[dict[str, Any]]:
    """HAMi's resources are for each card. A pool's queues ignore the outputs for other sizes of card."""
    fractional = [pool for pool in queue_pools(stack).values() if pool.is_fractional]
    if not fractional:
        return []
    memory, percentage, cores = modes.HAMI.part_resources(stack)
    outputs = {
        memory: {pool.memory: "1" for pool in fractional},
        percentage: {pool.memory: f"{(pool.card_mib or 0) * 10}m" for pool in fractional},
        cores: {CORES: "1"},
    }
    return [
        {"input": name, "strategy": "Replace", "multiplyBy": fractional[0].gpu, "outputs": output}
        for name, output in outputs.items()
    ]
