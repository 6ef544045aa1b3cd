"""Tests the nodes of one pool: DCGM's diagnostics, then NCCL within each node, then NCCL between nodes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ..config.modes.mode import Mode
from ..verification.results import Check, Result
from . import dcgm, pairing
from .baseline import PoolFigures
from .bench import Bench, Figure, Group
from .reservation import Reservation

_FAULTY = "A card is faulty. The node is taken out for service, within `health.maxQuarantined`."
_NOT_RUN = "The image cannot be pulled in time (see --timeout), or the node's NVIDIA runtime is broken."


@dataclass
class BurnIn:
    bench: Bench
    reserved: Reservation
    figures: PoolFigures
    baseline: PoolFigures | None
    patience: float
    progress: Callable[[str], None]

    def run(self, nodes: Sequence[str], mode: Mode, level: int) -> Iterator[Result]:
        sound = list(nodes)
        if why := mode.why_no_burn_in:
            yield from (Check(kind, node).skipped(why) for node in sound for kind in ("DCGM", "NCCL"))
            return
        yield from self._diagnose(sound, level)
        yield from self._within(sound)
        if len(sound) > 1:
            yield from self._between(sound)
        else:
            yield from (Check("NCCL between nodes", node).skipped("it has no sound peer") for node in sound)

    def _diagnose(self, sound: list[str], level: int) -> Iterator[Result]:
        self.progress(f"DCGM level {level} on {len(sound)} nodes")
        self.reserved.renew(self.patience + dcgm.LONGEST_SECONDS[level])
        for node, found in self.bench.diagnose(sound, level).items():
            check = Check("DCGM", node)
            if found.failures:
                sound.remove(node)
                said = "; ".join(found.failures)
                if found.blames_a_card:
                    self.reserved.fail(node, said)
                    yield check.failed(said, _FAULTY, _report(node))
                else:
                    cause = "DCGM asks for a reset or another setting, and blames no hardware."
                    yield check.failed(said, cause, "park and reboot the node, and test it again")
            elif found.trouble:
                yield check.failed(f"it did not run: {found.trouble}", _NOT_RUN, "gpucluster check")
            else:
                yield check.passed(f"level {level}: {', '.join(found.passed)}")
        self.bench.clear()

    def _measure(self, groups: Sequence[Group]) -> dict[Group, Figure]:
        self.reserved.renew(2 * self.patience)
        found = self.bench.all_reduce(groups, self.figures.count, self.figures.rdma)
        self.bench.clear()
        return found

    def _within(self, sound: list[str]) -> Iterator[Result]:
        if self.figures.count == 1 or not sound:
            return
        self.progress(f"NCCL within {len(sound)} nodes")
        found = {group[0]: figure for group, figure in self._measure([(node,) for node in sound]).items()}
        self.figures.within = {node: figure.bandwidth for node, figure in found.items()}
        best = max([*self.figures.within.values(), *(self.baseline.within.values() if self.baseline else ())])
        for node, figure in found.items():
            check, measured = Check("NCCL within", node), _against(figure.bandwidth, best)
            if figure.bandwidth and figure.bandwidth >= pairing.SLOW * best:
                yield check.passed(measured)
                continue
            sound.remove(node)
            cause = (
                "An NVLink or a PCIe link is slow, or a card is throttled." if figure.has_run else _NOT_RUN
            )
            yield check.failed(figure.trouble or measured, cause, f"gpucluster health {node}")

    def _between(self, sound: Sequence[str]) -> Iterator[Result]:
        troubles: dict[str, str] = {}

        def measure(pairs: list[pairing.Pair]) -> dict[pairing.Pair, float]:
            self.progress(f"NCCL between nodes: {len(pairs)} pairs")
            found = self._measure(pairs)
            troubles.update(
                {node: found[pair].trouble for pair in pairs for node in pair if found[pair].trouble}
            )
            return {pair: found[pair].bandwidth for pair in pairs}

        baseline = max(self.baseline.between.values(), default=0) if self.baseline else 0
        found = pairing.compare(sound, measure, baseline)
        self.figures.between = {" ".join(pair): figure for pair, figure in found.figures.items()}
        self.figures.rounds, good, best = found.rounds, found.good, found.reference
        for node in sound:
            check, partners = Check("NCCL between nodes", node), found.partners(node)
            measured = _against(max(partners.values()), best)
            if node in good:
                alone = ", and no other pair to compare with" if len(sound) == 2 and not baseline else ""
                yield check.passed(measured + alone)
            else:
                cause = "One of its ports, cables or adapters is slow or down, or its GPUDirect is off."
                said = f"with {', '.join(partners)}: {measured}. {troubles.get(node, '')}"
                yield check.failed(
                    said, cause if good else "The fabric as a whole is slow or down.", _report(node)
                )
        for pair in found.slow_links:
            said = f"{_against(found.figures[pair], best)}, though each is fast with another node"
            cause = "A link or a switch on the path between them is slow."
            yield Check("NCCL link", " and ".join(pair)).failed(said, cause, "ibdiagnet, on either host")


def _against(figure: float, best: float) -> str:
    return f"{figure:g} GB/s, where the best is {best:g}"


def _report(node: str) -> str:
    return f"gpucluster report {node}"
