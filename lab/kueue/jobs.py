"""Jobs for a lab's queues."""

from collections.abc import Mapping
from typing import Any

from ..cluster import pod

GPU = "nvidia.com/gpu"


def job(
    team: str, name: str, limits: Mapping[str, int], pods: int = 1, script: str = "sleep 3600", **spec: Any
) -> dict[str, Any]:
    template = {"spec": pod(name, script, limits, restartPolicy="Never", **spec)["spec"]}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "namespace": team},
        "spec": {"parallelism": pods, "completions": pods, "template": template},
    }
