"""What the watcher of a GPU host, the program and the commands agree on."""

from collections.abc import Mapping
from typing import Any, TypedDict

HEALTHY, QUARANTINED, REPAIRING, TESTING = "healthy", "quarantined", "repairing", "testing"
NEEDS_SERVICE = "needs service"

CONDITION = "GpuFault"
REASONS = {
    HEALTHY: "Healthy",
    QUARANTINED: "Quarantined",
    REPAIRING: "Repairing",
    TESTING: "Testing",
    NEEDS_SERVICE: "NeedsService",
}
"""The reason that the Node's condition gives in each stage."""
REPORTED = "FaultReported"
"""The reason for a node that has a fatal fault, and is not quarantined."""
FAILED_TEST = "gpucluster.io/failed-test"
"""An annotation by which `gpucluster test` tells a node's watcher what failed."""

ROLL_NAME = "gpucluster-quarantine"
ROLL_PATH = f"/api/v1/namespaces/kube-system/configmaps/{ROLL_NAME}"
LIMITS_ANNOTATION = "gpucluster.io/limits"
"""How many nodes of each pool may be quarantined, as JSON. A host's spec would change with each new node."""

WATCHER_UNIT, TURN_UNIT = "gpucluster-health.service", "gpucluster-turn.service"


class HealthSection(TypedDict):
    pool: str
    quarantine: bool
    repair: bool


class FaultInWords(TypedDict):
    signal: str
    verdict: str
    """`fatal`, `degraded`, or `accepted` for a fatal fault in spite of which someone uncordoned the node."""
    meaning: str
    detail: str
    since: float


class DeviceHealth(TypedDict):
    device: str
    """A PCI address, a port, or nothing for the host as a whole."""
    model: str
    serial: str
    uuid: str
    faults: list[FaultInWords]
    harmless: dict[str, int]
    """How often each harmless message came since the boot."""


class NodeHealth(TypedDict):
    stage: str
    since: float
    watched: bool
    nextStep: str
    devices: list[DeviceHealth]
    history: list[tuple[float, str]]


def condition_of(node: Mapping[str, Any]) -> Mapping[str, str]:
    conditions = node.get("status", {}).get("conditions", ())
    return next((entry for entry in conditions if entry["type"] == CONDITION), {})


def stage_of(node: Mapping[str, Any]) -> str:
    reason = condition_of(node).get("reason")
    return next((stage for stage, its_reason in REASONS.items() if its_reason == reason), HEALTHY)


def faults_of(health: NodeHealth, *verdicts: str) -> list[str]:
    """The faults with these verdicts, each with what a technician needs to find the device."""
    lines = []
    for device in health["devices"]:
        place = device["device"] + (f" (serial {device['serial']})" if device["serial"] else "")
        for fault in device["faults"]:
            if fault["verdict"] in verdicts:
                why = f": {fault['detail']}" if fault["signal"] == "test-failed" else ""
                lines.append(f"{place}: {fault['meaning']}{why}".removeprefix(": "))
    return lines


def trouble_of(health: NodeHealth) -> str | None:
    """What makes a command call this node a finding."""
    if health["watched"] and health["stage"] == HEALTHY and not faults_of(health, "fatal"):
        return None
    stage = [health["stage"]] if health["stage"] != HEALTHY else []
    found = "; ".join([*stage, *faults_of(health, "fatal")])
    return f"{found}. {health['nextStep']}".removeprefix(". ")
