"""The cluster's list of quarantined nodes, by which each pool keeps to `health.maxQuarantined`.

A kubelet may not list other Nodes. So each node enters its pool's name in one ConfigMap, and the API server's
check of the resource version keeps two nodes from taking the last place.
"""

import json

from ..contract.health import LIMITS_ANNOTATION, ROLL_PATH
from ..core.host import Host
from ..kubernetes.api import as_kubelet


class Roll:
    def __init__(self, host: Host, node: str) -> None:
        self._api, self._node = as_kubelet(host), node

    def enter(self, pool: str, whatever_the_limit: bool = False) -> list[str]:
        """Returns the nodes that fill the pool's places, if this node gets none."""
        while True:
            found = self._api.insist("GET", ROLL_PATH).json()
            entries = found.get("data", {})
            if entries.get(self._node) == pool:
                return []
            limits = json.loads(found["metadata"].get("annotations", {}).get(LIMITS_ANNOTATION, "{}"))
            peers = sorted(node for node, its_pool in entries.items() if its_pool == pool)
            if len(peers) >= limits.get(pool, 1) and not whatever_the_limit:
                return peers
            version = {"resourceVersion": found["metadata"]["resourceVersion"]}
            change = {"metadata": version, "data": {self._node: pool}}
            if self._api.insist("PATCH", ROLL_PATH, change, also=(409,)).status == 200:
                return []

    def leave(self) -> None:
        self._api.insist("PATCH", ROLL_PATH, {"data": {self._node: None}}, also=(403, 404))
