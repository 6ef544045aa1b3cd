"""Kueue's objects, from the pools and the quotas.

Each queued team is a cohort of two ClusterQueues. The one for services owns the team's share and cannot
borrow, so Kueue never takes a GPU from a service or a notebook. The one for jobs owns nothing. It uses what
the team's services leave of the share, and beyond that borrows from the other teams.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from ..config.derived.queues import (
    JOBS,
    OWNER_LABEL,
    PRIORITIES,
    SERVICES,
    QueuePool,
    amounts,
    levels,
    pools_of,
    queue_pools,
    queued_teams,
    share_of,
    topology_name,
)
from ..config.model.namespaces import Namespace
from ..config.model.stack import Stack

API_VERSION = "kueue.x-k8s.io/v1beta2"
ROOT = "gpucluster"

Object = dict[str, Any]
Amounts = Mapping[str, Mapping[str, int]]
"""By pool, and then by resource."""


def cluster_queue(team: str, queue: str) -> str:
    return f"{team}.{queue}"


def shared_objects(stack: Stack) -> Iterator[Object]:
    pools, topology = queue_pools(stack), topology_name(stack)
    yield _object("Topology", topology, spec={"levels": [{"nodeLabel": label} for label in levels(stack)]})
    for pool in pools.values():
        placed = {} if pool.is_fractional else {"topologyName": topology}
        yield _object("ResourceFlavor", pool.flavor, spec={"nodeLabels": pool.labels, **placed})
    yield _object(
        "Cohort", ROOT, spec={"resourceGroups": _groups(pools, pools, _unassigned(stack, pools), {})}
    )
    for name, value in PRIORITIES.items():
        yield _object("WorkloadPriorityClass", name, value=value)


def team_objects(stack: Stack, name: str) -> Iterator[Object]:
    team, everywhere = queued_teams(stack)[name], queue_pools(stack)
    pools = {pool: everywhere[pool] for pool in pools_of(stack, team)}
    shares = {pool: share_of(stack, team, everywhere, pool) for pool in pools}
    cohort = f"{ROOT}.{name}"
    limited = {"resourceGroups": _groups(everywhere, pools, {}, _limits(stack, team, pools))}
    yield _object("Cohort", cohort, name, spec={"parentName": ROOT, **limited})
    nothing = {pool.name: dict.fromkeys(pool.capacity, 0) for pool in pools.values()}
    for queue, groups in {
        SERVICES: _groups(everywhere, pools, shares, nothing),
        JOBS: _groups(everywhere, pools, {}, {}),
    }.items():
        spec = {
            "cohortName": cohort,
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
            "resourceGroups": groups,
            # A priority only orders a team's waiting jobs, and ends none that runs.
            "preemption": {"reclaimWithinCohort": "Any", "withinClusterQueue": "Never"},
            # Use the team's own share of another pool before borrowing in this one.
            "flavorFungibility": {"whenCanBorrow": "TryNextFlavor", "whenCanPreempt": "TryNextFlavor"},
        }
        yield _object("ClusterQueue", cluster_queue(name, queue), name, spec=spec)
        local = _object("LocalQueue", queue, name, spec={"clusterQueue": cluster_queue(name, queue)})
        local["metadata"]["namespace"] = name
        yield local


def _limits(stack: Stack, team: Namespace, pools: Mapping[str, QueuePool]) -> Amounts:
    borrow = team.queue.borrow if team.queue else None
    if borrow is None:
        return {}
    return {name: amounts(stack, pool, borrow.get(name, 0)) for name, pool in pools.items()}


def _unassigned(stack: Stack, pools: dict[str, QueuePool]) -> Amounts:
    """What no team has as its share. A team without a queue lends nothing, as it could not get it back."""
    left = {name: Counter(pool.capacity) for name, pool in pools.items()}
    for team in stack.namespaces.values():
        for name in team.quota.gpus.keys() & pools.keys():
            left[name] -= Counter(share_of(stack, team, pools, name))
    return left


def _groups(
    everywhere: Mapping[str, QueuePool], pools: Mapping[str, QueuePool], owned: Amounts, limits: Amounts
) -> list[Object]:
    """Each flavor lists every resource, because Kueue admits any amount of a resource that is not listed."""
    resources = sorted({resource for pool in everywhere.values() for resource in pool.capacity})

    def quota(pool: QueuePool, resource: str) -> Object:
        entry = {"name": resource, "nominalQuota": str(owned.get(pool.name, {}).get(resource, 0))}
        limit = limits.get(pool.name, {}).get(resource)
        return entry if limit is None else entry | {"borrowingLimit": str(limit)}

    flavors = [
        {"name": pool.flavor, "resources": [quota(pool, resource) for resource in resources]}
        for pool in pools.values()
    ]
    return [{"coveredResources": resources, "flavors": flavors}]


def _object(kind: str, name: str, team: str = "", **body: Any) -> Object:
    metadata = {"name": name, "labels": {OWNER_LABEL: team}}
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, **body}
