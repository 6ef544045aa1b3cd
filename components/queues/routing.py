"""Mutating admission policies that put each new GPU Job and GPU pod of a queued team into its queue.

Kueue's own default queue would not do: it takes VMs and pods without GPUs too, and cannot tell a job from a
service.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..config import modes
from ..config.derived.queues import (
    JOBS,
    QUEUE_LABEL,
    SERVICES,
    levels,
    policy_version,
    pools_of,
    queue_pools,
    queued_resources,
    queued_teams,
)
from ..config.model.stack import Stack
from ..config.modes import MODE_LABEL, POOL_LABEL
from ..config.modes.hami import SHARING_LABEL

_TOPOLOGY = "kueue.x-k8s.io/podset-{}-topology"
_LISTS = ("containers", "initContainers")
_literal = json.dumps


@dataclass(frozen=True)
class Subject:
    group: str
    resource: str
    queue: str
    template: str
    """The path from the object to its pod."""

    def cel(self, path: str) -> str:
        return f"object{self.template}{path}".replace("/", ".")


_SUBJECTS = (Subject("batch", "jobs", JOBS, "/spec/template"), Subject("", "pods", SERVICES, ""))


def policies(stack: Stack) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Each policy with its binding."""
    api_version = f"admissionregistration.k8s.io/{policy_version(stack)}"
    teams = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": list(queued_teams(stack))}
    for subject in _SUBJECTS:
        name = f"gpucluster-queue-{subject.resource}"
        head = {"apiVersion": api_version, "metadata": {"name": name}}
        bound = {"policyName": name, "matchResources": {"namespaceSelector": {"matchExpressions": [teams]}}}
        yield (
            head | {"kind": "MutatingAdmissionPolicy", "spec": _policy(stack, subject)},
            head | {"kind": "MutatingAdmissionPolicyBinding", "spec": bound},
        )


def _policy(stack: Stack, subject: Subject) -> dict[str, Any]:
    rule = {"apiGroups": [subject.group], "apiVersions": ["v1"], "resources": [subject.resource]}
    # The pods of a queued Job get the label too. Kueue ignores it there, as it has admitted their owner.
    patches = [_put("", "/metadata/labels", QUEUE_LABEL, subject.queue), *_placement(stack, subject)]
    return {
        "failurePolicy": "Fail",
        "reinvocationPolicy": "Never",
        "matchConstraints": {"resourceRules": [rule | {"operations": ["CREATE"]}]},
        "matchConditions": [
            {"name": "asks-for-a-gpu", "expression": _any_container(subject, queued_resources(stack))}
        ],
        "variables": [
            {"name": name, "expression": text} for name, text in _variables(stack, subject).items()
        ],
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": text}} for text in patches],
    }


def _variables(stack: Stack, subject: Subject) -> dict[str, str]:
    """`hami`: HAMi will schedule the pod. `fractional`: the pod goes to a pool whose cards HAMi divides."""
    pools = queue_pools(stack)
    hami = {name: pool for name, pool in pools.items() if SHARING_LABEL in pool.labels}
    if not hami:
        return {"hami": "false", "fractional": "false"}
    parts, gpu = list(modes.HAMI.part_resources(stack)), next(iter(hami.values())).gpu
    fractional = [name for name, pool in hami.items() if pool.is_fractional]
    owned = {name: hami.keys() & pools_of(stack, team) for name, team in queued_teams(stack).items()}
    with_some = [team for team, own in owned.items() if own.intersection(fractional)]
    with_only = [team for team in with_some if owned[team].issubset(fractional)]
    pool, sharing = (_selected(subject, label) for label in (POOL_LABEL, SHARING_LABEL))
    ignores = f"{subject.cel('')}.?metadata.?labels[?'hami.io/webhook'].orValue('') == 'ignore'"
    return {
        "hami": f"!({ignores}) && {_any_container(subject, [gpu, *parts])}",
        "fractional": (
            f"variables.hami && {_is_in('request.namespace', with_some)} && ("
            f"{pool} != '' ? {_is_in(pool, fractional)} : {sharing} != '' ? {sharing} == 'fractional'"
            f" : {_is_in('request.namespace', with_only)} || {_any_container(subject, parts)})"
        ),
    }


def _placement(stack: Stack, subject: Subject) -> Iterator[str]:
    """Kueue places whole cards by the topology, and leaves parts of cards to HAMi."""
    racks = levels(stack)[:-1]
    kind, value = ("preferred", racks[-1]) if racks and subject.queue == JOBS else ("unconstrained", "true")
    own = [_TOPOLOGY.format(each) for each in ("required", "preferred", "unconstrained")]
    has_own = f"{subject.cel('')}.?metadata.?annotations.orValue({{}}).exists(key, key in {_literal(own)})"
    asked = _put(subject.template, "/metadata/annotations", _TOPOLOGY.format(kind), value)
    yield f"variables.fractional || {has_own} ? [] : {asked}"
    if not (hami := [pool for pool in queue_pools(stack).values() if SHARING_LABEL in pool.labels]):
        return
    selects = _put(subject.template, "/spec/nodeSelector", MODE_LABEL, modes.HAMI.name)
    yield f"variables.hami && {_selected(subject, MODE_LABEL)} == '' ? ({selects}) : []"
    gpu, parts = hami[0].gpu, modes.HAMI.part_resources(stack)
    memory, percentage, _ = parts
    for name in _LISTS:
        # HAMi would add this count later, when Kueue has counted already.
        yield _change(
            subject, name, f"variables.hami && !{_asks([gpu])} && {_asks(parts)}", "limits", gpu, "1"
        )
        # A container that names no memory gets whole cards.
        is_whole = f"variables.fractional && {_asks([gpu])} && !{_asks([memory, percentage])}"
        yield _change(subject, name, is_whole, "limits", percentage, "100")
        # On a whole card these mean nothing, and Kueue would look for a node that offers them.
        for part in parts:
            for side in ("limits", "requests"):
                has_it = f"c.?resources.?{side}[?{_literal(part)}].hasValue()"
                yield _change(
                    subject, name, f"variables.hami && !variables.fractional && {has_it}", side, part
                )


def _put(template: str, place: str, key: str, value: str) -> str:
    """Patches that set one key of a map, which may not exist yet."""
    path, exists = template + place, f"object{template}{place.replace('/', '/?')}".replace("/", ".")
    one = f"op: 'add', path: {_literal(f'{path}/{_escaped(key)}')}, value: {_literal(value)}"
    whole = f"op: 'add', path: {_literal(path)}, value: {_literal({key: value})}"
    return f"{exists}.hasValue() ? [JSONPatch{{{one}}}] : [JSONPatch{{{whole}}}]"


def _change(subject: Subject, containers: str, condition: str, side: str, resource: str, to: str = "") -> str:
    """Patches that set a resource, or remove it, in each container `c` that meets the condition."""
    start, end = f"{subject.template}/spec/{containers}/", f"/resources/{side}/{_escaped(resource)}"
    operation = f"op: 'add', value: {_literal(to)}" if to else "op: 'remove'"
    patch = f"JSONPatch{{{operation}, path: {_literal(start)} + string(i) + {_literal(end)}}}"
    return f"{subject.cel('/spec')}.?{containers}.orValue([]).transformList(i, c, {condition}, {patch})"


def _any_container(subject: Subject, resources: list[str]) -> str:
    each = (f"{subject.cel('/spec')}.?{name}.orValue([]).exists(c, {_asks(resources)})" for name in _LISTS)
    return f"({' || '.join(each)})"


def _asks(resources: list[str] | tuple[str, ...]) -> str:
    return f"{_literal(resources)}.exists(name, string(c.?resources.?limits[?name].orValue('0')) != '0')"


def _selected(subject: Subject, label: str) -> str:
    return f"{subject.cel('/spec')}.?nodeSelector[?{_literal(label)}].orValue('')"


def _is_in(value: str, choices: list[str]) -> str:
    return f"{value} in {_literal(choices)}" if choices else "false"


def _escaped(key: str) -> str:
    return key.replace("~", "~0").replace("/", "~1")
