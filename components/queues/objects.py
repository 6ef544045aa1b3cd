"""Kueue's objects, from the pools and the quotas.

Each pool has a tree of cohorts of its own. In a shared tree, Kueue would treat a team that borrows in one
pool as a borrower in all of them, and stop jobs that are within their share.

In a pool, each queued team is a cohort of two ClusterQueues. The one for services owns the team's share and
cannot borrow, so Kueue never takes a GPU from a service or a notebook. The one for jobs owns nothing. It uses
what the team's services leave of the share, and beyond that borrows from the other teams.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from ..config.derived.queues import (
    FLAVOR_LABEL,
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
from ..config.model.stack import Stack

API_VERSION = "kueue.x-k8s.io/v1beta2"

Object = dict[str, Any]


def shared_objects(stack: Stack) -> Iterator[Object]:
    pools, topology = queue_pools(stack), topology_name(stack)
    yield _object("Topology", topology, spec={"levels": [{"nodeLabel": label} for label in levels(stack)]})
    for name, value in PRIORITIES.items():
        yield _object("WorkloadPriorityClass", name, value=value)
    for pool in pools.values():
        placed = {} if pool.is_fractional else {"topologyName": topology}
        yield _object("ResourceFlavor", pool.flavor, pool, spec={"nodeLabels": pool.labels, **placed})
        yield _object("Cohort", pool.flavor, pool, spec=_quotas(pool, _unassigned(stack, pools, pool)))


def team_objects(stack: Stack, name: str) -> Iterator[Object]:
    team, pools = queued_teams(stack)[name], queue_pools(stack)
    borrow = team.queue.borrow if team.queue else None
    for pool in (pools[each] for each in pools_of(stack, team)):
        cohort = f"{name}.{pool.flavor}"
        limit = None if borrow is None else amounts(stack, pool, borrow.get(pool.name, 0))
        yield _object(
            "Cohort", cohort, pool, name, spec={"parentName": pool.flavor, **_quotas(pool, {}, limit)}
        )
        share = share_of(stack, team, pools, pool.name)
        for kind, quotas in ((SERVICES, _quotas(pool, share, {})), (JOBS, _quotas(pool, {}))):
            queue = f"{name}.{pool.queue(kind)}"
            spec = {
                "cohortName": cohort,
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
                # A priority only orders a team's waiting jobs, and ends none that runs.
                "preemption": {"reclaimWithinCohort": "Any", "withinClusterQueue": "Never"},
            }
            yield _object("ClusterQueue", queue, pool, name, spec=spec | quotas)
            local = _object("LocalQueue", pool.queue(kind), pool, name, spec={"clusterQueue": queue})
            local["metadata"]["namespace"] = name
            yield local


def _unassigned(stack: Stack, pools: dict[str, QueuePool], pool: QueuePool) -> Mapping[str, int]:
    """What no team has as its share. A team without a queue lends nothing, as it could not get it back."""
    left = Counter(pool.capacity)
    for team in stack.namespaces.values():
        left -= Counter(share_of(stack, team, pools, pool.name))
    return left


def _quotas(pool: QueuePool, owned: Mapping[str, int], borrowed: Mapping[str, int] | None = None) -> Object:
    """Without `borrowed`, there is no limit on borrowing."""
    resources = [
        {"name": name, "nominalQuota": str(owned.get(name, 0))}
        | ({} if borrowed is None else {"borrowingLimit": str(borrowed.get(name, 0))})
        for name in sorted(pool.capacity)
    ]
    flavors = [{"name": pool.flavor, "resources": resources}]
    return {"resourceGroups": [{"coveredResources": sorted(pool.capacity), "flavors": flavors}]}


def _object(kind: str, name: str, pool: QueuePool | None = None, team: str = "", **body: Any) -> Object:
    labels = {OWNER_LABEL: team} | ({FLAVOR_LABEL: pool.flavor} if pool else {})
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name, "labels": labels}, **body}
