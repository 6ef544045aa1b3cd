"""Pools of like nodes."""

from typing import Any, Literal

from pydantic import model_validator

from .base import Section
from .driver import Driver
from .gpu import Gpu, HostDevice
from .ssh import NodeSsh, Ssh

Role = Literal["control-plane", "worker", "storage"]


class Taint(Section):
    """Written as kubectl does, `key=value:NoSchedule`, or key by key."""

    key: str
    value: str = ""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]


class NodeEntry(Section):
    """An address alone stands for `{address: ...}`."""

    address: str
    """The host's IPv4 address on the cluster's network."""
    host_key: str | None = None
    """Its ed25519 or ECDSA host key, as in `authorized_keys`."""
    ssh: NodeSsh = NodeSsh()
    """Over the pool's."""
    labels: dict[str, str] = {}
    """Added to the pool's."""
    taints: list[Taint] = []
    """Added to the pool's."""
    generation: int = 0
    """Raise it after reinstalling the host, or to undo drift."""
    parked: bool = False
    """Drained and left alone: no SSH, no verification, no capacity."""

    @model_validator(mode="before")
    @classmethod
    def _from_address(cls, given: Any) -> Any:
        return {"address": given} if isinstance(given, str) else given


class PoolKubelet(Section):
    system_reserved: dict[str, str] = {}
    """Kept for the system, such as `{cpu: "2", memory: 8Gi}`."""
    kube_reserved: dict[str, str] = {}
    """Kept for the kubelet and containerd."""
    cpu_manager_policy: Literal["none", "static"] | None = None
    """`static` gives guaranteed pods cores of their own. It needs reserved CPU."""
    topology_manager_policy: Literal["none", "best-effort", "restricted", "single-numa-node"] | None = None
    """How a pod's cores and devices are aligned on NUMA nodes."""
    topology_manager_scope: Literal["container", "pod"] | None = None
    """What is aligned as one."""


class Pool(Section):
    nodes: dict[str, NodeEntry]
    """By name. The name is the node's in Kubernetes, whatever the host calls itself."""
    role: Role | None = None
    """Default: worker; a stack's only node is its control plane."""
    schedulable: bool | None = None
    """Control planes run workloads. Default: if they have GPUs, or there is no worker."""
    ssh: Ssh = Ssh()
    """Over the stack's."""
    labels: dict[str, str] = {}
    """Set on each node."""
    taints: list[Taint] = []
    """Set on each node."""
    gpu: Gpu | None = None
    """Each node's GPUs."""
    driver: Driver = Driver()
    """The NVIDIA driver, for the container modes."""
    host_devices: list[HostDevice] = []
    """Other PCI devices for VMs, such as InfiniBand adapters."""
    rdma: bool = False
    """Pods get InfiniBand and GPUDirect."""
    checkpointing: bool | None = None
    """Install CRIU and cuda-checkpoint. Default: on for the platform `gshare`."""
    kubelet: PoolKubelet = PoolKubelet()
    """Reservations and resource managers."""
