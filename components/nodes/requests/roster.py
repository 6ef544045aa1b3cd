"""Who belongs to the cluster, and how the others leave: the request of `roster`."""

from collections import Counter
from typing import Any

from ...config.derived.platform_defaults import GSHARE
from ...config.derived.storage_classes import LOCAL_PATH_RELEASE, shared_classes
from ...config.model.kubernetes import seconds
from ...config.model.stack import Stack


def roster_request(stack: Stack) -> dict[str, Any]:
    local = [] if stack.addons.local_path.enabled is False else [LOCAL_PATH_RELEASE]
    sizes = Counter(node.pool_name for node in stack.nodes if node.mode and not node.parked)
    return {
        "nodes": {
            node.name: {
                "address": node.address,
                "ssh": f"{node.login.host}:{node.login.port}",
                "parked": node.parked_for or node.parked,
            }
            for node in stack.nodes
        },
        "mostQuarantined": {
            pool: stack.health.most_quarantined(size) for pool, size in sorted(sizes.items())
        },
        "retire": sorted(stack.retire),
        "storageReleases": [*local, *(csi.release for csi in shared_classes(stack))],
        "knownReleases": [LOCAL_PATH_RELEASE, GSHARE.storage_release],
        "drainSeconds": seconds(stack.maintenance.drain_timeout),
        "evictJobs": stack.maintenance.evict_jobs,
    }
