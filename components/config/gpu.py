"""A pool's GPUs."""

from typing import Literal

from .base import Section

ModeName = Literal["hami", "passthrough", "vgpu", "device-plugin", "mig", "time-slicing"]


class Gpu(Section):
    device: str
    """A PCI id such as `"10de:2330"`, or a short name such as `l40s`."""
    count: int
    """Cards per node."""
    mode: ModeName | None = None
    """Default: the stack's `topology`."""
    sharing: Literal["fractional", "exclusive"] | None = None
    """`hami`: parts of a card, or whole ones. Default: fractional."""
    split_count: int | None = None
    """`hami`: the most containers on one card. Default: 10."""
    memory_scaling: float | None = None
    """`hami`: above 1, more memory is promised than a card has."""
    core_scaling: float | None = None
    """`hami`: above 1, more cores are promised than a card has."""
    profile: str | None = None
    """`mig`: a profile such as `1g.10gb`. `vgpu`: a type such as `L40S-24Q`."""
    replicas: int | None = None
    """`time-slicing`: pods that take turns on one card."""
    resource_name: str | None = None
    """`passthrough`, `vgpu`: the name that VMs ask for. Default: derived."""
    addresses: list[str] = []
    """`passthrough`, `vgpu`: PCI addresses, to take only some cards."""
    nvswitches: bool = True
    """`passthrough`: an HGX board's NVSwitches go with its GPUs."""


class HostDevice(Section):
    device: str
    """A PCI id such as `"15b3:1021"`."""
    count: int
    """Devices per node, not counting those that the host needs."""
    resource_name: str | None = None
    """The name that VMs ask for. Default: derived."""
    addresses: list[str] = []
    """PCI addresses, to take only some devices."""


class Hami(Section):
    """A pod can choose otherwise, by the annotations `hami.io/{node,gpu}-scheduler-policy`."""

    node_policy: Literal["binpack", "spread"] = "binpack"
    """Fill one node before the next, or take the emptiest."""
    gpu_policy: Literal["binpack", "spread", "topology-aware", "mutex", "numa"] = "spread"
    """How cards are chosen within a node."""


class Rdma(Section):
    link_type: Literal["infiniband", "ether"] = "infiniband"
    """`ether` is RoCE. Name `interfaces` with it, or pods get the uplink's adapter too."""
    interfaces: list[str] = []
    """Only the adapters behind these network interfaces."""
    pods_per_node: int = 63
    """How many pods can hold the adapters at once. Each gets all of them."""
