"""A ConfigMap in each team's namespace that lists what the team may use, as members can read no Nodes."""

from typing import Any

import yaml

from ..config.derived.offers import gpu_pools
from ..config.derived.queues import pools_of, queue_pools, queued_teams, share_of
from ..config.derived.storage_classes import default_class, local_class, shared_classes
from ..config.model.stack import Stack
from ..config.modes import POOL_LABEL

CONFIG_MAP = "gpucluster-team"


def entries(stack: Stack, name: str) -> dict[str, str]:
    classes = [*filter(None, [local_class(stack)]), *(csi.storage_class for csi in shared_classes(stack))]
    storage = {each: {"default": each == default_class(stack)} for each in classes}
    return {"pools": yaml.safe_dump(_pools(stack, name)), "storageClasses": yaml.safe_dump(storage)}


def _pools(stack: Stack, name: str) -> dict[str, Any]:
    team, found = stack.namespaces[name], {}
    queued = pools_of(stack, team) if name in queued_teams(stack) else []
    for pool, resources in gpu_pools(stack).items():
        settings = stack.pools[pool]
        if not (pool in queued or team.quota.gpus.get(pool) or not team.quota.gpus) or not settings.gpu:
            continue
        entry: dict[str, Any] = {
            "device": settings.gpu.device,
            "mode": stack.mode_of(settings),
            "resource": resources.gpu,
            "nodeSelector": {POOL_LABEL: pool},
            "taints": [f"{taint.key}={taint.value}:{taint.effect}" for taint in settings.taints],
            "quota": team.quota.gpus.get(pool, 0 if pool in queued else "unlimited"),
        }
        if pool in queued and team.queue:
            pools, borrow = queue_pools(stack), team.queue.borrow
            entry["queue"] = {
                "flavor": pools[pool].flavor,
                "share": share_of(stack, team, pools, pool),
                "borrow": "unlimited" if borrow is None else borrow.get(pool, 0),
            }
        found[pool] = entry
    return found
