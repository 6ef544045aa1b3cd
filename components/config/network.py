"""How Services are reached from outside the cluster."""

from typing import Annotated

from pydantic import Field

from .base import Section
from .marks import Mark
from .types import AddressRange


class LoadBalancer(Section):
    addresses: Annotated[list[AddressRange], Field(min_length=1)]
    """Free addresses on the nodes' network. Each item is one address, `first-last`, or a CIDR."""


class Network(Section):
    load_balancer: Annotated[LoadBalancer | None, Mark.LATER] = None
    """Addresses for Services of type LoadBalancer."""
