"""Checks that compare one part of a stack with another."""

from collections.abc import Callable, Iterator

from ..problems import Problem
from ..stack import Stack
from . import (
    backup,
    compatibility,
    maintenance,
    monitoring,
    network,
    nodes,
    patches,
    ranges,
    reserved,
    site,
    storage,
    teams,
    traffic,
)
from .containers import check_containers
from .driver import check_drivers
from .vms import check_vms

CHECKS: list[Callable[[Stack], Iterator[Problem]]] = [
    backup.check,
    compatibility.check,
    maintenance.check,
    monitoring.check,
    network.check,
    nodes.check,
    patches.check,
    ranges.check,
    reserved.check,
    site.check,
    storage.check,
    teams.check,
    traffic.check,
    check_drivers,
    check_containers,
    check_vms,
]
