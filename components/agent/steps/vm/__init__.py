"""Steps for hosts whose GPUs go to virtual machines."""

from ...step import Step
from .iommu import Iommu
from .vfio import Vfio
from .vgpu import Vgpu
from .vgpu_manager import VgpuManager

STEPS: list[type[Step]] = [Iommu, Vfio, VgpuManager, Vgpu]
