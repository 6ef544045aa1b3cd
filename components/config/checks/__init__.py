"""Checks that compare one part of a stack with another."""

from collections.abc import Callable, Iterator

from ..problems import Problem
from ..stack import Stack
from .driver import check_drivers

CHECKS: list[Callable[[Stack], Iterator[Problem]]] = [
    check_drivers,
]
