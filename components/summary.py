"""Works out the outputs from the stack alone, so that a preview shows them."""

from collections import Counter
from collections.abc import Iterable, Mapping

from .config.catalogue import find_card
from .config.modes import POOL_LABEL
from .config.networks import members, namespaces_of
from .config.stack import Stack
from .network.traefik import ingress_info
from .nodes.member_spec import Additions
from .outputs import ClusterOutputs, NetworkInfo, NodeInfo, PoolInfo
from .storage.classes import storage_classes


def summarise(stack: Stack, name: str, endpoint: str, additions: Mapping[str, Additions]) -> ClusterOutputs:
    nodes = {
        node.name: NodeInfo(
            address=node.address,
            pool=node.pool_name,
            role=node.role,
            parked=node.parked,
            resources={} if node.parked else _total([additions[node.name].offers]),
        )
        for node in stack.nodes
    }
    return ClusterOutputs(
        name=name,
        endpoint=endpoint,
        kubernetes_version=stack.kubernetes.version,
        nodes=nodes,
        pools={pool: _pool(stack, pool, nodes) for pool in sorted(stack.pools)},
        gpu_resources=_total(node.resources for node in nodes.values()),
        storage_classes=storage_classes(stack),
        namespaces=sorted(stack.namespaces),
        ingress=ingress_info(stack),
        secondary_networks={
            name: NetworkInfo(
                namespaces=namespaces_of(stack, network),
                nodes=sorted(node.name for node in members(stack, network)),
                range=network.range,
            )
            for name, network in sorted(stack.network.secondary.items())
        },
    )


def _pool(stack: Stack, name: str, nodes: Mapping[str, NodeInfo]) -> PoolInfo:
    pool = stack.pools[name]
    members = [nodes[node] for node in pool.nodes]
    card = find_card(pool.gpu.device) if pool.gpu else None
    return PoolInfo(
        role=members[0].role if members else pool.role or "worker",
        nodes=sorted(pool.nodes),
        node_selector={POOL_LABEL: name},
        gpu_mode=stack.mode_of(pool),
        gpu_device=card.id if card else None,
        gpu_cards=pool.gpu.count * sum(not node.parked for node in members) if pool.gpu else 0,
        resources=_total(node.resources for node in members),
    )


def _total(offers: Iterable[Mapping[str, int]]) -> dict[str, int]:
    return dict(sorted(sum(map(Counter, offers), Counter[str]()).items()))
