"""What happens to a node whose GPU fails."""

import re
from typing import Annotated

from pydantic import AfterValidator

from ..problems import Invalid, shown
from .base import Section
from .types import WholeNumberText


def _number_or_share(text: str) -> str:
    parts = re.fullmatch(r"([0-9]{1,5}) *(%?)", text)
    if not parts or int(parts[1]) < 1 or (parts[2] and int(parts[1]) > 100):
        fix = "Write a number from 1, or 1% to 100%. To quarantine no node, set `quarantine: false`."
        raise Invalid(f"{shown(text)} is not a number of nodes or a share of a pool.", fix)
    return f"{int(parts[1])}{parts[2]}"


class Health(Section):
    quarantine: bool = True
    """If true, a node with a fatal GPU fault takes no new work. Its running jobs go on. If false, faults are
    only reported."""
    repair: bool = True
    """If true, a quarantined node reboots once it is empty, is tested, and returns. No node reboots by itself
    where `maintenance.reboot` is false, or its pool has `hold`."""
    max_quarantined: Annotated[WholeNumberText, AfterValidator(_number_or_share)] = "25%"
    """How many nodes of each pool may be quarantined at once: a number, or a share of the pool's unparked
    nodes, rounded down but at least one. Further faults are only reported."""

    def most_quarantined(self, nodes: int) -> int:
        number = int(self.max_quarantined.removesuffix("%"))
        return max(nodes * number // 100, 1) if self.max_quarantined.endswith("%") else number
