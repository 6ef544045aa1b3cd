"""The resources that a pool's nodes offer, which quotas and verification both count in."""

from dataclasses import dataclass

from .catalogue_vms import vm_devices
from .containers import override, replicas
from .hami_nodes import SPLIT_COUNT, node_settings
from .inventory import Node
from .mig import mig_profiles
from .pools import Pool
from .stack import Stack

GPU = "nvidia.com/gpu"
RDMA_RESOURCE = "rdma/hca"


@dataclass(frozen=True)
class PoolResources:
    gpu: str
    beside: tuple[str, ...]
    """Switches and adapters."""


def gpu_pools(stack: Stack) -> dict[str, PoolResources]:
    found = {}
    for name, pool in sorted(stack.pools.items()):
        if names := [device.resource_name for device in vm_devices(stack, pool)]:
            found[name] = PoolResources(names[0], tuple(sorted(set(names) - {names[0]})))
        elif resource := _container_resource(stack, pool):
            found[name] = PoolResources(resource, (RDMA_RESOURCE,) if pool.rdma else ())
    return found


def gpu_offer(stack: Stack, node: Node) -> dict[str, int]:
    """The one resource that pods ask for to get this node's GPUs. Empty outside the container modes."""
    gpu, resource = node.pool.gpu, _container_resource(stack, node.pool)
    if not gpu or not resource:
        return {}
    if node.mode == "hami":
        # `gpumem` and `gpucores` are in HAMi's own books, never in a node's capacity.
        settings = node_settings(stack, node)
        left_out = sum(len(ids) for ids in settings.get("filterdevices", {}).values())
        return {resource: max(gpu.count - left_out, 0) * settings[SPLIT_COUNT]}
    if node.mode == "mig":
        return {resource: gpu.count * mig_profiles(gpu.device)[gpu.profile or ""]}
    return {resource: gpu.count * (replicas(gpu) if node.mode == "time-slicing" else 1)}


def _container_resource(stack: Stack, pool: Pool) -> str | None:
    mode = stack.mode_of(pool)
    if mode == "hami":
        return str(override(stack, "hami", "resourceName") or GPU)
    if mode == "mig" and pool.gpu and override(stack, "gpuOperator", "mig.strategy") != "single":
        return f"nvidia.com/mig-{pool.gpu.profile}"
    return {"mig": GPU, "device-plugin": GPU, "time-slicing": f"{GPU}.shared"}.get(mode or "")
