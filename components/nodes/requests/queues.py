"""Which of Kueue's objects the stack file has: a part of the request of `verify`."""

from typing import Any

from ...config.derived.queues import pools_of, queue_pools, queued_teams, topology_name
from ...config.model.stack import Stack


def queues_request(stack: Stack) -> dict[str, Any]:
    teams: dict[str, list[str]] = {name: [] for name in sorted(stack.namespaces)}
    if not (queued := queued_teams(stack)):
        return {"teams": teams}
    pools = queue_pools(stack)
    teams |= {name: [pools[pool].flavor for pool in pools_of(stack, team)] for name, team in queued.items()}
    return {"teams": teams, "kept": [topology_name(stack), *(pool.flavor for pool in pools.values())]}
