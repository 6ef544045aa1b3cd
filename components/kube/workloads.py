"""Kueue's Workloads: one for each queued Job or pod."""

from collections.abc import Mapping
from typing import Any

KUEUE_API = "/apis/kueue.x-k8s.io/v1beta2"


def condition(workload: Mapping[str, Any], kind: str) -> Mapping[str, str]:
    return next(
        (each for each in workload.get("status", {}).get("conditions", ()) if each["type"] == kind), {}
    )


def is_finished(workload: Mapping[str, Any]) -> bool:
    return condition(workload, "Finished").get("status") == "True"
