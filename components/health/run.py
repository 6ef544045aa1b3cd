"""One run of `gpucluster test`: it reserves the nodes, tests each pool in turn, and gives the nodes back."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ..config.hardware.cards import find_card
from ..config.model.inventory import Node
from ..config.model.stack import Stack
from ..config.modes import mode_on
from ..kube.client import ApiClient, ApiError
from ..nodes.tasks.hosts import Outcome, answers, failures
from ..verification.results import Check, Result
from ..verification.sandbox import sandbox
from .baseline import PoolFigures, for_pool
from .bench import Bench
from .burn_in import BurnIn
from .reservation import Reservation, reservation

QuickTest = Callable[[Sequence[Node]], Mapping[str, Outcome]]


@dataclass
class Run:
    api: ApiClient
    stack: Stack
    level: int
    patience: float
    dcgm_image: str
    nccl_image: str
    baseline: Mapping[str, PoolFigures] | None
    progress: Callable[[str], None]
    figures: dict[str, PoolFigures] = field(default_factory=dict)
    tested: list[Node] = field(default_factory=list)

    def of(self, nodes: Sequence[Node], quick_test: QuickTest) -> Generator[Result, None, None]:
        """The caller must close the generator, so that the pods and the cordons are removed."""
        for pool in dict.fromkeys(node.pool_name for node in nodes):
            try:
                with reservation(self.api) as reserved:
                    yield from self._pool(
                        [node for node in nodes if node.pool_name == pool], reserved, quick_test
                    )
            except ApiError as error:
                cause = "The control plane is down, or refuses the test's pods."
                yield Check("API", pool).failed(str(error), cause, "gpucluster check")

    def _pool(self, nodes: Sequence[Node], reserved: Reservation, quick_test: QuickTest) -> Iterator[Result]:
        idle = []
        for node in nodes:
            if obstacle := reserved.take(node.name, self.patience):
                yield Check("node", node.name).skipped(obstacle)
            else:
                idle.append(node)
        if not idle:
            return
        self.tested += idle
        sound = [node.name for node in idle]
        yield from _on_the_hosts(quick_test(idle), sound, reserved)
        name, pool, mode = idle[0].pool_name, idle[0].pool, mode_on(idle[0])
        card = find_card(pool.gpu.device) if pool.gpu else None
        assert pool.gpu and mode and card, "only GPU nodes are tested"
        figures = self.figures[name] = PoolFigures(card.id, pool.gpu.count, pool.rdma)
        earlier = for_pool(self.baseline or {}, name, figures)
        if self.baseline is not None and not earlier:
            cause = "The baseline is of other hardware, so this pool is compared only with itself."
            yield Check("baseline", name).failed(
                "it has no pool like this one", cause, "choose another report"
            )
        if sound:
            with sandbox(self.api, self.patience, self.progress) as box:
                bench = Bench(box, self.dcgm_image, self.nccl_image)
                burn_in = BurnIn(bench, reserved, figures, earlier, self.patience, self.progress)
                yield from burn_in.run(sound, mode, self.level)


def _on_the_hosts(
    outcomes: Mapping[str, Outcome], sound: list[str], reserved: Reservation
) -> Iterator[Result]:
    found = answers(outcomes)
    for name, outcome in outcomes.items():
        check = Check("quick test", name)
        if name not in found:
            yield check.failed(failures({name: outcome}), "The host cannot be reached.", "gpucluster check")
        elif said := "; ".join(text for _, text in found[name]):
            # The watcher finds the other faults by itself.
            if any(signal == "test-failed" for signal, _ in found[name]):
                reserved.fail(name, said)
            sound.remove(name)
            yield check.failed(said, "A card or a port is faulty.", f"gpucluster health {name}")
        else:
            yield check.passed()
