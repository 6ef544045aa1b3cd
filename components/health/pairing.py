"""Finds the slow nodes and links of a pool in few rounds, by comparing pairs of nodes.

The nodes stand in a ring, and each is measured with both neighbours, which takes two rounds, or three in an
odd ring. A node is good once one of its pairs is fast. A node that is not good is then measured with good
nodes, until two of them have been slow with it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

Pair = tuple[str, str]
SLOW = 0.8
"""A figure is slow below this share of the reference."""
_WITNESSES = 2


@dataclass
class Comparison:
    nodes: Sequence[str]
    baseline: float = 0
    figures: dict[Pair, float] = field(default_factory=dict)
    """GB/s, or 0 for a pair whose test failed."""
    rounds: int = 0

    @property
    def reference(self) -> float:
        """The best pair, as a median would hide a fault that most pairs have."""
        return max([self.baseline, *self.figures.values()])

    @property
    def good(self) -> set[str]:
        return {node for pair in self.figures.keys() - self._slow_pairs() for node in pair}

    @property
    def slow_links(self) -> list[Pair]:
        """Pairs that are slow, although each of the two nodes is fast with another."""
        good = self.good
        return sorted(pair for pair in self._slow_pairs() if good.issuperset(pair))

    def partners(self, node: str) -> dict[str, float]:
        return {b if a == node else a: figure for (a, b), figure in self.figures.items() if node in (a, b)}

    def _slow_pairs(self) -> set[Pair]:
        mark = SLOW * self.reference
        return {pair for pair, figure in self.figures.items() if not figure or figure < mark}


def compare(
    nodes: Sequence[str], measure: Callable[[list[Pair]], Mapping[Pair, float]], baseline: float = 0
) -> Comparison:
    """`measure` runs one round, in which no node is in two pairs."""
    found = Comparison(nodes, baseline)
    for pairs in _rounds(found):
        found.figures |= measure(pairs)
        found.rounds += 1
    return found


def _rounds(found: Comparison) -> Iterator[list[Pair]]:
    nodes = list(found.nodes)
    neighbours = list(pairwise(nodes))
    closing = [(nodes[-1], nodes[0])] if len(nodes) > 2 else []
    first, second = neighbours[::2], neighbours[1::2]
    yield from filter(None, (first, second, closing) if len(nodes) % 2 else (first, second + closing))
    while pairs := _suspects_with_good_nodes(found):
        yield pairs


def _suspects_with_good_nodes(found: Comparison) -> list[Pair]:
    good = found.good
    free, pairs = [node for node in found.nodes if node in good], []
    for suspect in (node for node in found.nodes if node not in good):
        tried = found.partners(suspect)
        partner = next((node for node in free if node not in tried), None)
        if partner and len(good & tried.keys()) < _WITNESSES:
            free.remove(partner)
            pairs.append((suspect, partner))
    return pairs
