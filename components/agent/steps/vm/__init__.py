"""Steps for hosts whose GPUs go to virtual machines."""

from ...step import Step

STEPS: list[type[Step]] = []
