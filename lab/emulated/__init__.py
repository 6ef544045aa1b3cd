"""A host on an emulated machine, with a real kernel, boot loader and IOMMU."""

from .host import EmulatedHost

__all__ = ["EmulatedHost"]
