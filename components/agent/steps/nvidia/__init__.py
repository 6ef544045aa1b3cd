"""The host side of the container modes: NVIDIA's driver and all that rests on it."""

from ...step import Step

STEPS: list[type[Step]] = []
