"""A storage node's disks."""

from typing import Annotated, Literal

from pydantic import Field

from .base import Section
from .types import AbsolutePath

Layout = Literal["single", "mirror", "raidz", "raidz2", "raidz3"]

FEWEST_DISKS: dict[Layout, int] = {"single": 1, "mirror": 2, "raidz": 2, "raidz2": 3, "raidz3": 4}


class Zfs(Section):
    disks: Annotated[list[AbsolutePath], Field(min_length=1)]
    """Paths under `/dev/disk/by-id/`, which stay the same between boots."""
    layout: Layout = "single"
    """How the disks are combined."""
    wipe: list[AbsolutePath] = []
    """Disks that may be overwritten although they hold data."""
