"""Pools: groups of nodes that share their settings."""

import difflib
import re
from contextlib import suppress
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, PlainValidator, TypeAdapter, ValidationError, model_validator

from ..problems import Invalid, shown
from .base import Section
from .driver import Driver
from .gpu import Gpu, HostDevice
from .host import HostSettings
from .limits import MaxUnavailable
from .ssh import NodeSsh, Ssh
from .types import HostKey, Ipv4Address, LabelKey, Labels, LabelValue, Name, Quantity, matching
from .zfs import Zfs

_LONGEST_REASON = 200

Role = Literal["control-plane", "worker", "storage"]
Reserved = dict[Literal["cpu", "memory", "ephemeral-storage", "pid"], Quantity]
KernelArgument = Annotated[
    str,
    matching(
        r"""[\w.][^\x00- "'`\\\x7f-\U0010ffff]{0,255}""",
        "a kernel argument",
        "Give one in each entry. Start with a letter, and use ASCII without spaces, quotes or backslashes.",
    ),
]


def _yes_no_or_reason(given: Any) -> bool | str:
    with suppress(ValidationError):
        return TypeAdapter(bool).validate_python(given)
    reason = " ".join(str(given).split()) if type(given) in (str, int) else ""
    # A slip in typing `false` must not drain a node.
    if difflib.get_close_matches(reason.lower(), ("false", "none", "null", "unparked"), cutoff=0.75):
        raise Invalid(f"{shown(reason)} would park the node, with that as the reason.", "Did you mean false?")
    if not 0 < len(reason) <= _LONGEST_REASON or not reason.isprintable():
        raise Invalid(
            "this is not true, false or a reason.", f"Give up to {_LONGEST_REASON} characters of text."
        )
    return reason


class Taint(Section):
    """Write a taint as kubectl does, `key=value:NoSchedule`, or as a map with the keys below."""

    short_form: ClassVar[type | None] = str

    key: LabelKey
    """The taint's key, which a toleration names."""
    value: LabelValue = ""
    """The taint's value, which a toleration may also match."""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
    """What happens to pods that do not tolerate the taint."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        parts = re.fullmatch(r"(?P<key>[^=:]+)(=(?P<value>[^=:]*))?:(?P<effect>[^=:]+)", given)
        if not parts:
            raise Invalid(f"{shown(given)} is not a taint.", "Write key=value:NoSchedule or key:NoSchedule.")
        return parts.groupdict()


class NodeEntry(Section):
    """You can write a node as just its address, which is short for `{address: ...}`."""

    short_form: ClassVar[type | None] = str

    address: Ipv4Address
    """The host's IPv4 address on the cluster's network."""
    host_key: HostKey | None = None
    """The host's ed25519 or ECDSA SSH host key, in the format of `authorized_keys`. Default: the key that
    `gpucluster trust` pinned."""
    ssh: NodeSsh = NodeSsh()
    """SSH settings for this node. They override the pool's `ssh`."""
    labels: Labels = {}
    """Labels for this node, in addition to the pool's `labels`."""
    taints: list[Taint] = []
    """Taints for this node, in addition to the pool's `taints`."""
    generation: Annotated[int, Field(ge=0)] = 0
    """Raise this number to have the next run set up the host again: after a reinstall, or to undo drift."""
    parked: Annotated[bool | str, PlainValidator(_yes_no_or_reason, json_schema_input_type=bool | str)] = (
        False
    )
    """True, or the reason as text, such as `"waiting for a card"`. A parked node is drained and then left
    alone: a run does not log in to it, does not verify it, and does not count its capacity."""

    @model_validator(mode="before")
    @classmethod
    def _from_address(cls, given: Any) -> Any:
        return {"address": given} if isinstance(given, str | int | float) else given


class PoolKubelet(Section):
    system_reserved: Reserved = {}
    """Resources reserved for the operating system, such as `{cpu: "2", memory: 8Gi}`."""
    kube_reserved: Reserved = {}
    """Resources reserved for the kubelet and containerd."""
    cpu_manager_policy: Literal["none", "static"] | None = None
    """`static` gives exclusive cores to pods of the Guaranteed class. With `static`, you
    must also reserve CPU."""
    topology_manager_policy: Literal["none", "best-effort", "restricted", "single-numa-node"] | None = None
    """How a pod's cores and devices are aligned on NUMA nodes."""
    topology_manager_scope: Literal["container", "pod"] | None = None
    """Whether the NUMA alignment applies to each container separately or to the whole pod."""


class Pool(Section):
    nodes: dict[Name, NodeEntry]
    """The pool's nodes, each by its name or by a range of names such as `gpu-[01-16]`. Kubernetes uses this
    name, not the host's own host name."""
    role: Role | None = None
    """The role of the pool's nodes. Default: `worker`, or `control-plane` if the stack has only one node."""
    schedulable: bool | None = None
    """Whether this pool's control planes or storage nodes also run workloads. Default: true if the pool has
    GPUs, and true for control planes if the stack has no workers."""
    ssh: Ssh = Ssh()
    """SSH settings for the pool's nodes. They override the top-level `ssh`."""
    labels: Labels = {}
    """Labels to set on each of the pool's nodes."""
    taints: list[Taint] = []
    """Taints to set on each of the pool's nodes."""
    hold: bool = False
    """Puts the pool on hold: changes that would restart, drain or reboot its nodes wait. Use this to let
    another pool get a change first."""
    max_unavailable: MaxUnavailable | None = None
    """How many of this pool's nodes may be out of service at once: a number, or a share of the pool. They
    then do not count towards `maintenance.maxUnavailable`."""
    kernel_arguments: list[KernelArgument] = []
    """Arguments to add to the kernel command line, such as `hugepages=16`."""
    host: HostSettings = HostSettings()
    """Your own settings for the pool's hosts. They override the top-level `host`."""
    gpu: Gpu | None = None
    """Each node's GPUs."""
    driver: Driver = Driver()
    """The NVIDIA driver, for the container modes."""
    host_devices: list[HostDevice] = []
    """Other PCI devices for VMs, such as InfiniBand adapters."""
    rdma: bool = False
    """Whether pods on the pool's nodes can use InfiniBand and GPUDirect."""
    checkpointing: bool | None = None
    """Whether to install CRIU and cuda-checkpoint. Default: on with the platform `gshare`."""
    kubelet: PoolKubelet = PoolKubelet()
    """The kubelet's resource reservations, CPU manager and topology manager."""
    zfs: Zfs | None = None
    """A storage node's ZFS pool, which becomes a storage class."""
