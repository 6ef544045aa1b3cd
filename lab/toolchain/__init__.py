"""The lab's own Pulumi: an installed one, else the official download, else built from source."""

from .choose import INTERRUPTIBLE, Toolchain, ensure_pulumi

__all__ = ["INTERRUPTIBLE", "Toolchain", "ensure_pulumi"]
