"""The interface of a GPU mode. The defaults describe whole cards in containers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, ClassVar, Literal

from ..model.gpu import Gpu, ModeName
from ..model.inventory import Node
from ..model.pools import Pool
from ..model.stack import Stack
from ..problems import KeyPath, Problem

GPU = "nvidia.com/gpu"

Advertiser = Literal["standalone-plugin", "sandbox-plugin", "virt-handler"]


@dataclass(frozen=True)
class VmDevice:
    kind: Literal["gpu", "nvswitch", "host-device", "vgpu"]
    selector: str
    """A PCI id, or a mediated device's type."""
    resource_name: str
    count: int | None
    """The count per node. None if it is unknown how many vGPUs fit."""
    advertiser: Advertiser = "virt-handler"
    mediated: bool = False
    profile: str | None = None


class Mode:
    name: ClassVar[ModeName]
    keys: ClassVar[tuple[str, ...]] = ()
    """The fields of `Gpu` that this mode reads, beside `device`, `count` and `mode`."""
    needs_profile: ClassVar[bool] = False
    """The user must say how the cards are divided, so `discover` cannot choose this mode."""
    for_vms: ClassVar[bool] = False
    whole_cards: ClassVar[bool] = True
    """One unit of the mode's resource is one card."""
    why_no_burn_in: ClassVar[str] = ""
    """Why a privileged pod cannot run DCGM's diagnostics and NCCL on the node's cards."""
    uses_nvidia_plugin: ClassVar[bool] = True
    """NVIDIA's device plugin for containers offers the cards."""
    scheduled_by_hami: ClassVar[bool] = False
    operator: ClassVar[Literal["required", "default", "on-request"]] = "default"
    """Whether the mode requires the GPU Operator, uses it unless it is turned off, or uses it only if it is
    turned on.
    """
    operator_workload: ClassVar[Literal["container", "vm-passthrough", "vm-vgpu"]] = "container"

    def pools(self, stack: Stack) -> list[tuple[str, Pool, Gpu]]:
        """The stack's pools of this mode, by name."""
        return [
            (name, pool, pool.gpu)
            for name, pool in sorted(stack.pools.items())
            if pool.gpu and stack.mode_of(pool) == self.name
        ]

    def nodes(self, stack: Stack) -> list[Node]:
        return [node for node in stack.nodes if node.mode == self.name]

    def is_used(self, stack: Stack) -> bool:
        return bool(self.pools(stack))

    def problems(self, place: KeyPath, gpu: Gpu) -> Iterator[Problem]:
        """What is wrong with the values of this mode's keys. `place` is the pool's `gpu`."""
        return iter(())

    def division(self, gpu: Gpu) -> str | None:
        """How the cards are divided, if that cannot change while pods run. Hosts record this text."""
        return None

    def labels(self, gpu: Gpu) -> dict[str, str]:
        """The node labels that tell the mode's plugin what to do."""
        return {}

    def resource(self, stack: Stack, gpu: Gpu) -> str:
        """The name that workloads ask for, and that quotas count."""
        return GPU

    def smaller_resources(self, stack: Stack, gpu: Gpu) -> dict[str, Fraction]:
        """Further resources that a quota counts, each with its count per unit of `resource`."""
        return {}

    def offer(self, stack: Stack, node: Node, gpu: Gpu) -> dict[str, int]:
        """The node's allocatable resources once its plugin works."""
        return {self.resource(stack, gpu): gpu.count}

    def operator_values(self, gpus: Sequence[Gpu]) -> dict[str, Any]:
        """What the GPU Operator's chart needs for these pools."""
        return {}

    def probe_limits(self, stack: Stack, gpu: Gpu) -> dict[str, int]:
        """What the pod of `gpucluster verify` asks for."""
        return {self.resource(stack, gpu): 1}

    def vm_devices(self, stack: Stack, pool: Pool) -> list[VmDevice]:
        """What the pool gives to virtual machines. Its GPU comes first."""
        return []

    def operands_off(self, stack: Stack, plugin: Advertiser | None) -> list[str]:
        """The GPU Operator's operands that must not run on a VM node that has this plugin."""
        return [] if plugin == "sandbox-plugin" else ["operands"]
