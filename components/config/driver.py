"""What a GPU pool's hosts get installed."""

from typing import Literal

from .base import Section


class Driver(Section):
    install: Literal["apt", "preinstalled", "operator"] = "apt"
    """By apt; already there and only checked; or by the GPU Operator's driver container."""
    branch: str | None = None
    """Such as `"580"`. Default: chosen from the card."""
    version: str | None = None
    """An exact version, such as `"580.126.20"`."""
    modules: Literal["open", "proprietary"] | None = None
    """Default: chosen from the card."""
    package: str | None = None
    """An apt package to install in place of those that we would choose."""
    toolkit: Literal["apt", "preinstalled"] = "apt"
    """The NVIDIA Container Toolkit: by apt, or already there and only checked."""
