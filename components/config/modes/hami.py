"""Parts of a card in containers, or whole cards, by HAMi."""

from collections.abc import Iterator

from pydantic.alias_generators import to_camel

from ..model.gpu import Gpu
from ..model.inventory import Node
from ..model.overrides import override
from ..model.stack import Stack
from ..problems import KeyPath, Problem
from .hami_settings import SPLIT_COUNT, node_settings
from .mode import GPU, Mode

HAMI_LABEL = "gpu"
SHARING_LABEL = "gpucluster.io/gpu-sharing"
OPERATOR_PLUGIN_LABEL = "nvidia.com/gpu.deploy.device-plugin"
SLICE_MIB = 1024
"""The memory that the pod of `gpucluster verify` asks for."""
_FRACTIONAL_KEYS = ("split_count", "memory_scaling", "core_scaling")


class Hami(Mode):
    name = "hami"
    keys = ("sharing", *_FRACTIONAL_KEYS)
    whole_cards = False
    uses_nvidia_plugin = False
    scheduled_by_hami = True

    def problems(self, place: KeyPath, gpu: Gpu) -> Iterator[Problem]:
        for key in _FRACTIONAL_KEYS:
            if gpu.sharing == "exclusive" and getattr(gpu, key) not in (None, 1):
                yield Problem(
                    (*place, to_camel(key)),
                    "an exclusive pool gives each card to one container, so there is nothing to divide.",
                    "Remove it, or use sharing: fractional.",
                )

    def division(self, gpu: Gpu) -> str:
        return gpu.sharing or "fractional"

    def labels(self, gpu: Gpu) -> dict[str, str]:
        return {HAMI_LABEL: "on", SHARING_LABEL: self.division(gpu), OPERATOR_PLUGIN_LABEL: "false"}

    def resource(self, stack: Stack, gpu: Gpu) -> str:
        return str(override(stack, "hami", "resourceName") or GPU)

    def memory_resource(self, stack: Stack) -> str:
        """The resource for GPU memory, in MiB. HAMi counts it itself, so it is never in a node's capacity."""
        return str(override(stack, "hami", "resourceMem") or "nvidia.com/gpumem")

    def cores_resource(self, stack: Stack) -> str:
        """The resource for GPU cores, in per cent of a card. HAMi counts this resource itself too."""
        return str(override(stack, "hami", "resourceCores") or "nvidia.com/gpucores")

    def part_resources(self, stack: Stack) -> tuple[str, str, str]:
        """The resources that ask for a part of a card: its memory in MiB and in per cent, and its cores."""
        percentage = str(override(stack, "hami", "resourceMemPercentage") or "nvidia.com/gpumem-percentage")
        return self.memory_resource(stack), percentage, self.cores_resource(stack)

    def offer(self, stack: Stack, node: Node, gpu: Gpu) -> dict[str, int]:
        settings = node_settings(stack, node)
        left_out = sum(len(settings.get("filterdevices", {}).get(key, ())) for key in ("uuid", "index"))
        return {self.resource(stack, gpu): max(gpu.count - left_out, 0) * settings[SPLIT_COUNT]}

    def probe_limits(self, stack: Stack, gpu: Gpu) -> dict[str, int]:
        memory = {} if gpu.sharing == "exclusive" else {self.memory_resource(stack): SLICE_MIB}
        return super().probe_limits(stack, gpu) | memory
