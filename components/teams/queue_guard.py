"""Keeps a queued team's GPU work in its queue, as Kueue is all that limits that team's GPUs."""

import json
from typing import Any

from ..config.derived.queues import JOBS, QUEUE_LABEL, SERVICES, queued_resources, queued_teams
from ..config.model.stack import Stack

NAME = "gpucluster-queue-guard"
_PRIORITY = "kueue.x-k8s.io/priority-class"
_GATE = "kueue.x-k8s.io/admission"
_NOT_READY = "The team's queue did not take this GPU work. If it was only just turned on, try again."


def namespaces(stack: Stack) -> dict[str, Any]:
    teams = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": list(queued_teams(stack))}
    return {"match_expressions": [teams]}


def policy(stack: Stack) -> dict[str, Any]:
    containers = "(variables.pod.spec.containers + variables.pod.spec.?initContainers.orValue([]))"
    asks = "exists(name, string(c.?resources.?limits[?name].orValue('0')) != '0')"
    variables = {
        "isJob": "object.kind == 'Job'",
        "pod": "variables.isJob ? object.spec.template : object",
        "asksForGpus": f"{containers}.exists(c, {json.dumps(queued_resources(stack))}.{asks})",
        "queue": f"object.metadata.?labels[?'{QUEUE_LABEL}'].orValue('')",
        "isNew": "oldObject == null",
        "wasQueued": f"oldObject != null && oldObject.metadata.?labels[?'{QUEUE_LABEL}'].hasValue()",
        "isGuarded": "variables.wasQueued || (!variables.isNew && variables.asksForGpus)",
        "controls": "request.userInfo.username.startsWith('system:serviceaccount:kube-system:')",
    }
    rules = {
        # A pod of a Job needs no gate: either Kueue has started that Job, or the pod is queued as a service.
        "!variables.isNew || !variables.asksForGpus || (variables.isJob"
        f" ? variables.queue == '{JOBS}' && object.spec.?suspend.orValue(false)"
        f" : variables.queue == '{SERVICES}' && {_gates('object')}.exists(gate, gate.name == '{_GATE}')"
        " || request.userInfo.username == 'system:serviceaccount:kube-system:job-controller')": _NOT_READY,
        # Kueue would suspend a running Job that got the label.
        f"variables.isNew || {_marks('object')} == {_marks('oldObject')}": (
            f"Of the labels and annotations under kueue.x-k8s.io/, only {_PRIORITY} can be changed."
        ),
        "!variables.isGuarded || !variables.isJob || (object.spec.template == oldObject.spec.template"
        " && (!variables.wasQueued || object.spec.?suspend.orValue(false)"
        " || !oldObject.spec.?suspend.orValue(false)))": (
            "The queue starts this Job, and its template cannot change. See `gpucluster queues`."
        ),
        f"!variables.wasQueued || variables.isJob || {_gates('oldObject')}.all(gate,"
        f" !gate.name.startsWith('kueue.x-k8s.io/') || gate in {_gates('object')})": (
            "The queue starts this pod. See `gpucluster queues`."
        ),
        # Kueue leaves an object to its owner's queue, and so could no longer take its GPUs back.
        "!variables.isGuarded || variables.controls || object.metadata.?ownerReferences.orValue([])"
        ".all(owner, owner in oldObject.metadata.?ownerReferences.orValue([]))": (
            "Queued work cannot get a new owner."
        ),
    }
    may_decide = (
        "authorizer.group('kueue.x-k8s.io').resource('workloads').namespace(request.namespace)"
        ".check('update').allowed()"
    )
    matched = [
        {
            "api_groups": [group],
            "api_versions": ["v1"],
            "operations": ["CREATE", "UPDATE"],
            "resources": [name],
        }
        for group, name in (("", "pods"), ("batch", "jobs"))
    ]
    return {
        "failure_policy": "Fail",
        "match_constraints": {"resource_rules": matched},
        "match_conditions": [
            {"name": "not-kueue-or-an-admin", "expression": f"oldObject == null || !{may_decide}"}
        ],
        "variables": [{"name": name, "expression": text} for name, text in variables.items()],
        "validations": [
            {"expression": rule, "message": message, "reason": "Forbidden"} for rule, message in rules.items()
        ],
    }


def _gates(version: str) -> str:
    return f"{version}.spec.?schedulingGates.orValue([])"


def _marks(version: str) -> str:
    is_kueues = f"key.startsWith('kueue.x-k8s.io/') && key != '{_PRIORITY}'"
    maps = (f"{version}.metadata.?{kind}.orValue({{}})" for kind in ("labels", "annotations"))
    return f"[{', '.join(f'{each}.transformMap(key, value, {is_kueues}, value)' for each in maps)}]"
