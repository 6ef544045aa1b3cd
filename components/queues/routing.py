"""Mutating admission policies that put each new GPU Job and GPU pod of a queued team into its queue.

Kueue's own default queue would not do: it takes VMs and pods without GPUs too, and cannot tell a job from a
service.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..config import modes
from ..config.derived.offers import gpu_pools
from ..config.derived.queues import (
    JOBS,
    QUEUE_LABEL,
    SERVICES,
    QueuePool,
    asks_for,
    in_queued_namespaces,
    levels,
    policy_version,
    pools_of,
    queue_pools,
    queued_resources,
    queued_teams,
)
from ..config.model.stack import Stack
from ..config.modes import POOL_LABEL
from ..config.modes.hami import SHARING_LABEL

_TOPOLOGY = "kueue.x-k8s.io/podset-{}-topology"
_HAMI_LABEL = "hami.io/webhook"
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
    teams = in_queued_namespaces(stack)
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
    # The pods of a queued Job get a label too. Kueue ignores it there, as it has admitted their owner.
    queues = {name: pool.queue(subject.queue) for name, pool in queue_pools(stack).items()}
    patches = [
        _put("", "/metadata/labels", QUEUE_LABEL, f"{_literal(queues)}[variables.pool]"),
        _put(subject.template, "/spec/nodeSelector", POOL_LABEL, "variables.pool"),
        *_near_each_other(stack, subject),
        *_for_hami(stack, subject),
        *_requests_from_limits(subject),
    ]
    # Work that fits none of the team's pools gets no queue, and is then refused.
    patches = [f"variables.pool == '' ? [] : ({text})" for text in patches]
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
    """`pool` is the team's pool that fits the pod, and of several, the one with the team's largest share."""
    pools, own = queue_pools(stack), {}
    for name, team in queued_teams(stack).items():
        shares = {pool: team.quota.gpus.get(pool, 0) for pool in pools_of(stack, team)}
        own[name] = sorted(shares, key=shares.__getitem__, reverse=True)
    fits = (f"({_fits(stack, subject, pool)} ? [{_literal(name)}] : [])" for name, pool in pools.items())
    fractional = [name for name, pool in pools.items() if pool.is_fractional]
    wants_a_part = _any_container(subject, list(modes.HAMI.part_resources(stack)))
    return {
        "fitting": " + ".join(fits),
        "own": f"{_literal(own)}[?request.namespace].orValue([]).filter(name, name in variables.fitting)",
        "best": f"variables.own.filter(name, ({_is_in('name', fractional)}) == {wants_a_part})",
        "pool": "(variables.best + variables.own + [''])[0]",
    }


def _fits(stack: Stack, subject: Subject, pool: QueuePool) -> str:
    resources = list(gpu_pools(stack)[pool.name].share(0))
    labels = stack.pools[pool.name].labels | pool.labels
    selected = f"{subject.cel('/spec')}.?nodeSelector.orValue({{}})"
    agrees = (
        f"{selected}.all(key, value, {_literal(labels)}[?key].orValue("
        f"key == {_literal(SHARING_LABEL)} ? '' : value) == value)"
    )
    if SHARING_LABEL not in pool.labels:
        return f"{agrees} && {_any_container(subject, resources)}"
    ignores = f"{subject.cel('')}.?metadata.?labels[?{_literal(_HAMI_LABEL)}].orValue('') == 'ignore'"
    resources += modes.HAMI.part_resources(stack)
    return f"{agrees} && !({ignores}) && {_any_container(subject, resources)}"


def _near_each_other(stack: Stack, subject: Subject) -> Iterator[str]:
    if subject.queue == JOBS and (racks := levels(stack)[:-1]):
        placed = [name for name, pool in queue_pools(stack).items() if not pool.is_fractional]
        own = [_TOPOLOGY.format(each) for each in ("required", "preferred", "unconstrained")]
        has_own = (
            f"{subject.cel('')}.?metadata.?annotations.orValue({{}}).exists(key, key in {_literal(own)})"
        )
        asked = _put(
            subject.template, "/metadata/annotations", _TOPOLOGY.format("preferred"), _literal(racks[-1])
        )
        yield f"{_is_in('variables.pool', placed)} && !{has_own} ? ({asked}) : []"


def _for_hami(stack: Stack, subject: Subject) -> Iterator[str]:
    if not (
        hami := {name: pool for name, pool in queue_pools(stack).items() if SHARING_LABEL in pool.labels}
    ):
        return
    is_hami = _is_in("variables.pool", list(hami))
    is_fractional = _is_in("variables.pool", [name for name, pool in hami.items() if pool.is_fractional])
    # HAMi's scheduler would take the pod, and find none of its own nodes in the pool.
    ignored = _put(subject.template, "/metadata/labels", _HAMI_LABEL, "'ignore'")
    yield f"{is_hami} ? [] : ({ignored})"
    gpu, parts = next(iter(hami.values())).gpu, modes.HAMI.part_resources(stack)
    memory, percentage, _ = parts
    for name in _LISTS:
        # HAMi would add this count later, when Kueue has counted already.
        yield _change(
            subject, name, f"{is_hami} && !{asks_for([gpu])} && {asks_for(parts)}", "limits", gpu, "1"
        )
        # A container that names no memory gets whole cards.
        is_whole = f"{is_fractional} && {asks_for([gpu])} && !{asks_for([memory, percentage])}"
        yield _change(subject, name, is_whole, "limits", percentage, "100")
        # On a whole card these mean nothing, and Kueue would look for a node that offers them.
        for part in parts:
            for side in ("limits", "requests"):
                has_it = f"c.?resources.?{side}[?{_literal(part)}].hasValue()"
                yield _change(subject, name, f"!({is_fractional}) && {has_it}", side, part)


def _requests_from_limits(subject: Subject) -> Iterator[str]:
    """Gives a Job the requests that the API server gives its pods.

    After a restart, Kueue may read a running Job's requests alone. It would take the GPUs of a Job that has
    only limits for free ones, and bind new work to that full node.
    """
    if subject.queue != JOBS:
        return
    limits, requests = "c.resources.limits", "c.resources.?requests.orValue({})"
    names = f"{requests}.map(key, key) + {limits}.filter(key, !(key in {requests}))"
    amount = f"string(key in {requests} ? {requests}[key] : {limits}[key])"
    value = f"({names}).transformMapEntry(place, key, {{key: {amount}}})"
    for name in _LISTS:
        operation = f"op: 'add', value: {value}"
        yield _in_containers(subject, name, "c.?resources.?limits.hasValue()", "requests", operation)


def _put(template: str, place: str, key: str, value: str) -> str:
    """Patches that set one key of a map, which may not exist yet. `value` is an expression."""
    path, exists = template + place, f"object{template}{place.replace('/', '/?')}".replace("/", ".")
    one = f"op: 'add', path: {_literal(f'{path}/{_escaped(key)}')}, value: {value}"
    whole = f"op: 'add', path: {_literal(path)}, value: {{{_literal(key)}: {value}}}"
    return f"{exists}.hasValue() ? [JSONPatch{{{one}}}] : [JSONPatch{{{whole}}}]"


def _change(subject: Subject, containers: str, condition: str, side: str, resource: str, to: str = "") -> str:
    """Patches that set a resource, or remove it, in each container `c` that meets the condition."""
    operation = f"op: 'add', value: {_literal(to)}" if to else "op: 'remove'"
    return _in_containers(subject, containers, condition, f"{side}/{_escaped(resource)}", operation)


def _in_containers(subject: Subject, containers: str, condition: str, place: str, operation: str) -> str:
    start, end = f"{subject.template}/spec/{containers}/", f"/resources/{place}"
    patch = f"JSONPatch{{{operation}, path: {_literal(start)} + string(i) + {_literal(end)}}}"
    return f"{subject.cel('/spec')}.?{containers}.orValue([]).transformList(i, c, {condition}, {patch})"


def _any_container(subject: Subject, resources: list[str]) -> str:
    each = (f"{subject.cel('/spec')}.?{name}.orValue([]).exists(c, {asks_for(resources)})" for name in _LISTS)
    return f"({' || '.join(each)})"


def _is_in(value: str, choices: list[str]) -> str:
    return f"{value} in {_literal(choices)}" if choices else "false"


def _escaped(key: str) -> str:
    return key.replace("~", "~0").replace("/", "~1")
