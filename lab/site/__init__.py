"""Real hosts on one Linux machine, in a closed network, with the servers that an offline site has."""

from .host import Host, HostSpec
from .lab import Lab
from .machine import why_no_lab

__all__ = ["Host", "HostSpec", "Lab", "why_no_lab"]
