"""Quotas. Kubernetes counts by resource name, so pools that offer the same resource need an extra rule.

A pod must then select a pool in which its team has quota. If the team has several such pools, the pod must
also name that pool's priority class, because only by that class can a ResourceQuota tell the pods apart.
"""

import json
from collections import defaultdict
from typing import Any

from ..agent.shared.quantities import mebibytes
from ..config import modes
from ..config.derived.container_pools import container_pools
from ..config.derived.offers import gpu_pools
from ..config.derived.queues import pools_of
from ..config.model.namespaces import Namespace, Quota
from ..config.model.stack import Stack
from ..config.modes import POOL_LABEL

_SMALL_REQUEST = {"cpu": "100m", "memory": "128Mi"}


def total_limits(stack: Stack, team: Namespace) -> dict[str, str]:
    """A ResourceQuota's `hard`."""
    quota, queued = team.quota, _queued_pools(stack, team)
    hard: dict[str, object] = {f"requests.{key}": getattr(quota, key) for key in ("cpu", "memory", "storage")}
    memory, cores = modes.HAMI.memory_resource(stack), modes.HAMI.cores_resource(stack)
    if not queued:
        hard[f"limits.{memory}"] = mebibytes(quota.gpu_memory) if quota.gpu_memory else None
        hard[f"limits.{cores}"] = quota.gpu_cores
    if quota.gpus:
        # Otherwise a team could use the NVSwitches of a pool whose cards it may not use.
        beside = _pools_beside(stack)
        hard |= {f"requests.{name}": 0 for name, pools in beside.items() if not _own(stack, team, pools)}
        hard |= {f"requests.{name}": sum(shares.values()) for name, shares in _shares(stack, team).items()}
    return {key: str(value) for key, value in sorted(hard.items()) if value is not None}


def default_requests(quota: Quota) -> dict[str, str]:
    """Default requests for containers. Under a quota, a container without requests would be refused."""
    return {key: value for key, value in _SMALL_REQUEST.items() if getattr(quota, key)}


def priority_classes(stack: Stack, team: Namespace) -> dict[str, str]:
    """The priority class of each pool that needs one."""
    several = (pools for pools in _confined(stack, team).values() if len(pools) > 1)
    return {pool: f"pool-{pool}" for pools in several for pool in pools}


def pool_quotas(stack: Stack, team: Namespace) -> dict[str, dict[str, Any]]:
    """The `spec` of a ResourceQuota for each priority class."""
    pools = gpu_pools(stack)
    return {
        name: {
            "hard": {
                f"requests.{key}": str(count)
                for key, count in pools[pool].share(team.quota.gpus[pool]).items()
            },
            "scope_selector": {
                "match_expressions": [{"scope_name": "PriorityClass", "operator": "In", "values": [name]}]
            },
        }
        for pool, name in priority_classes(stack, team).items()
    }


def pool_policy(stack: Stack, team: Namespace) -> dict[str, Any] | None:
    """The `spec` of a ValidatingAdmissionPolicy, if the team needs one."""
    validations = [_validation(name, pools, len(pools) > 1) for name, pools in _confined(stack, team).items()]
    for name, pools in _pools_beside(stack).items():
        if (own := _own(stack, team, pools)) and own != pools and not _queued_pools(stack, team) >= {*own}:
            validations.append(_validation(name, own, counted=False))
    if team.quota.gpus and (containers := container_pools(stack)):
        resources = gpu_pools(stack)
        validations.append(
            _no_free_cards(sorted({name for pool, _, _ in containers for name in resources[pool].share(1)}))
        )
    if not validations:
        return None
    label = json.dumps(POOL_LABEL)
    variables = {
        "first": "has(object.spec.initContainers) ? object.spec.initContainers : []",
        "limits": "(object.spec.containers + variables.first)"
        ".filter(c, has(c.resources) && has(c.resources.limits)).map(c, c.resources.limits)",
        "pool": f"has(object.spec.nodeSelector) && {label} in object.spec.nodeSelector "
        f"? object.spec.nodeSelector[{label}] : ''",
        "priority": "has(object.spec.priorityClassName) ? object.spec.priorityClassName : ''",
    }
    pods = {"api_groups": [""], "api_versions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    return {
        "failure_policy": "Fail",
        "match_constraints": {"resource_rules": [pods]},
        "variables": [{"name": name, "expression": text} for name, text in variables.items()],
        "validations": validations,
    }


def _validation(resource: str, pools: list[str], counted: bool) -> dict[str, str]:
    allowed = f"variables.pool in {json.dumps(pools)}"
    message = (
        f"This namespace has {resource} only in {' and '.join(pools)}: set the nodeSelector {POOL_LABEL}"
    )
    if counted:
        allowed += " && variables.priority == 'pool-' + variables.pool"
        message += ", and the priorityClassName pool-<that pool>"
    return {
        "expression": f"!{_asks_for(resource)} || ({allowed})",
        "message": f"{message}.",
        "reason": "Forbidden",
    }


def _no_free_cards(resources: list[str]) -> dict[str, str]:
    """A second guard against pods that ask for no GPU.

    On a node whose toolkit obeys the variables of a CUDA image, such a pod would get every card.
    """
    other_runtime = "!has(object.spec.runtimeClassName) || !object.spec.runtimeClassName.startsWith('nvidia')"
    message = "This namespace has a GPU quota, so a pod under NVIDIA's runtime must ask for a GPU."
    return {
        "expression": " || ".join([other_runtime, *map(_asks_for, resources)]),
        "message": message,
        "reason": "Forbidden",
    }


def _asks_for(resource: str) -> str:
    name = json.dumps(resource)
    return f"variables.limits.exists(limits, {name} in limits && string(limits[{name}]) != '0')"


def _pools_beside(stack: Stack) -> dict[str, list[str]]:
    """Each NVSwitch or adapter resource, with the pools that offer it."""
    pools = defaultdict(list)
    for pool, resources in gpu_pools(stack).items():
        for name in resources.beside:
            pools[name].append(pool)
    return pools


def _shares(stack: Stack, team: Namespace) -> dict[str, dict[str, int]]:
    """Each GPU resource, with the team's share of every pool that offers it."""
    shares: dict[str, dict[str, int]] = defaultdict(dict)
    pools = gpu_pools(stack)
    for pool, resources in pools.items():
        for name, count in resources.share(team.quota.gpus.get(pool, 0)).items():
            shares[name][pool] = count
    queued = {name for pool in _queued_pools(stack, team) for name in pools[pool].share(0)}
    return {name: by_pool for name, by_pool in shares.items() if name not in queued}


def _queued_pools(stack: Stack, team: Namespace) -> set[str]:
    """Kueue counts these. A ResourceQuota would count the waiting pods too, and would forbid borrowing."""
    return set(pools_of(stack, team)) if team.queue and team.queue.enabled else set()


def _own(stack: Stack, team: Namespace, pools: list[str]) -> list[str]:
    return [pool for pool in pools if team.quota.gpus.get(pool) or pool in _queued_pools(stack, team)]


def _confined(stack: Stack, team: Namespace) -> dict[str, list[str]]:
    """Each resource that several pools offer, with the pools among them in which the team has quota."""
    return {
        name: [pool for pool, count in shares.items() if count]
        for name, shares in _shares(stack, team).items()
        if len(shares) > 1 and any(shares.values())
    }
