"""The report of a burn-in, which a later burn-in can take as its baseline."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

FORMAT = 1
LARGEST_FILE = 20 << 20


class BadBaseline(Exception):
    """The message says what is wrong with the file."""


@dataclass
class PoolFigures:
    device: str
    count: int
    rdma: bool
    within: dict[str, float] = field(default_factory=dict)
    """GB/s between the cards of each node."""
    between: dict[str, float] = field(default_factory=dict)
    """GB/s between two nodes, by their names with a space between."""
    rounds: int = 0

    def is_like(self, other: "PoolFigures") -> bool:
        return (self.device, self.count, self.rdma) == (other.device, other.count, other.rdma)


def parse(content: bytes) -> dict[str, PoolFigures]:
    try:
        report = json.loads(content)
        if report["format"] > FORMAT:
            raise BadBaseline("a later release of gpucluster wrote it. Use that release.")
        return {name: _pool(entry) for name, entry in report["pools"].items()}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise BadBaseline("it is not a report that `gpucluster test --output` wrote.") from None


def _pool(entry: Mapping[str, Any]) -> PoolFigures:
    within, between = ({key: float(gb) for key, gb in entry[part].items()} for part in ("within", "between"))
    if not all(0 <= figure < 1e6 for figure in (*within.values(), *between.values())):
        raise ValueError("a figure is out of range")
    return PoolFigures(entry["device"], entry["count"], entry["rdma"], within, between)


def for_pool(baseline: Mapping[str, PoolFigures], name: str, pool: PoolFigures) -> PoolFigures | None:
    """The pool of this name, or else any with the same hardware, as a delivery may get a pool of its own."""
    alike = {other: figures for other, figures in baseline.items() if figures.is_like(pool)}
    return alike.get(name) or next(iter(alike.values()), None)
