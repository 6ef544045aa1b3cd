"""Why gpucluster has cordoned a Node. Each reason has an annotation, and the cordon ends with the last one.

A cordon that has none of these annotations is a person's, and only that person lifts it.
"""

from collections.abc import Mapping
from typing import Any

CHANGING = "gpucluster.io/cordoned-for"
PARKED = "gpucluster.io/parked"
LEAVING = "gpucluster.io/leaving"
QUARANTINED = "gpucluster.io/quarantined"
UNDER_TEST = "gpucluster.io/under-test-until"
"""Its value is a time, in seconds since 1970, after which the node's watcher lifts it."""
_MARKS = (CHANGING, PARKED, LEAVING, QUARANTINED, UNDER_TEST)

Node = Mapping[str, Any]


def marks_of(node: Node) -> dict[str, str]:
    notes = node["metadata"].get("annotations", {})
    return {mark: notes[mark] for mark in _MARKS if mark in notes}


def cordoning(node: Node, mark: str, text: str) -> dict[str, Any] | None:
    """The patch that cordons the Node for this reason. None under a person's cordon."""
    marks, is_cordoned = marks_of(node), node["spec"].get("unschedulable")
    if is_cordoned and (not marks or marks.get(mark) == text):
        return None
    return _patch(node, {mark: text}) | ({} if is_cordoned else {"spec": {"unschedulable": True}})


def uncordoning(node: Node, mark: str) -> dict[str, Any] | None:
    """The patch that ends this reason for the cordon."""
    if mark not in (marks := marks_of(node)):
        return None
    return _patch(node, {mark: None}) | ({"spec": {"unschedulable": None}} if len(marks) == 1 else {})


def _patch(node: Node, notes: Mapping[str, str | None]) -> dict[str, Any]:
    """With the resource version, the API refuses the patch if another reason came or went meanwhile."""
    version = {key: value for key, value in node["metadata"].items() if key == "resourceVersion"}
    return {"metadata": {**version, "annotations": dict(notes)}}
