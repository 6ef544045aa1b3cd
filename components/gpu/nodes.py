"""What a container node is labelled with, and what it must then offer."""

from ..config.containers import OPERATOR_PLUGIN_LABEL, mode_labels, override, replicas
from ..config.hami_nodes import SPLIT_COUNT, node_settings
from ..config.inventory import Node
from ..config.mig import mig_profiles
from ..config.stack import Stack
from .rdma import RDMA_RESOURCE

GPU = "nvidia.com/gpu"


def node_labels(stack: Stack, node: Node) -> dict[str, str]:
    labels = mode_labels(stack, node.pool)
    # The one mode label that a user may overrule, with a warning.
    if OPERATOR_PLUGIN_LABEL in labels and OPERATOR_PLUGIN_LABEL in node.labels:
        labels[OPERATOR_PLUGIN_LABEL] = node.labels[OPERATOR_PLUGIN_LABEL]
    return labels


def offers(stack: Stack, node: Node) -> dict[str, int]:
    """The allocatable resources that show that the node's plugins work."""
    gpus = {} if node.parked else gpu_offer(stack, node)
    return gpus | {RDMA_RESOURCE: stack.rdma.pods_per_node} if gpus and node.pool.rdma else gpus


def gpu_offer(stack: Stack, node: Node) -> dict[str, int]:
    """The one resource that pods ask for to get this node's GPUs. Empty outside the container modes."""
    gpu = node.pool.gpu
    if gpu is None:
        return {}
    if node.mode == "hami":
        # `gpumem` and `gpucores` are in HAMi's own books, never in a node's capacity.
        settings = node_settings(stack, node)
        left_out = sum(len(ids) for ids in settings.get("filterdevices", {}).values())
        name = override(stack, "hami", "resourceName") or GPU
        return {name: max(gpu.count - left_out, 0) * settings[SPLIT_COUNT]}
    if node.mode == "mig":
        single = override(stack, "gpuOperator", "mig.strategy") == "single"
        name = GPU if single else f"nvidia.com/mig-{gpu.profile}"
        return {name: gpu.count * mig_profiles(gpu.device)[gpu.profile or ""]}
    if node.mode == "time-slicing":
        return {f"{GPU}.shared": gpu.count * replicas(gpu)}
    return {GPU: gpu.count} if node.mode == "device-plugin" else {}
