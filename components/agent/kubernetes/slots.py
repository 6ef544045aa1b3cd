"""Maintenance slots: one ConfigMap, with an entry for each node that is permitted to be out of service."""

import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from ..contract.member import TurnLimit
from ..core.errors import Abandoned, Rebooting, Refusal
from ..core.host import Host
from ..core.report import say
from ..core.session import keep_waiting
from ..shared.shares import nodes_allowed
from .api import Answer, as_kubelet

NAME = "gpucluster-maintenance"
SLOTS_PATH = f"/api/v1/namespaces/kube-system/configmaps/{NAME}"
REPAIR = "a repair"
"""How the reason begins in the slot of a quarantined node, which acts with no run connected."""
RUN, DEFERRED_CHANGE = "a run", "a deferred change"
"""With `REPAIR`, the purposes for which a node takes a slot."""
SIZES_ANNOTATION = "gpucluster.io/sizes"
"""For a limit that is a share: how many workers it is a share of, by `Slot.pool`, as JSON.

In a node's request, that number would change every host with each new node.
"""
_LONGEST_REBOOT = 20 * 60


@dataclass(frozen=True)
class Slot:
    reason: str
    until: float
    """The deadline, by the API server's clock. A node that is out of service for longer counts as failed."""
    control_plane: bool
    failed: bool = False
    waiting: bool = False
    """The node is only cordoned, and its work goes on. Such a slot has no deadline, and cannot fail."""
    pool: str = ""
    """A pool that has its own limit. Its nodes are counted apart from the others."""

    @property
    def is_for_a_repair(self) -> bool:
        return self.reason.startswith(REPAIR)

    def __str__(self) -> str:
        # A parked host may have an older agent, which refuses a key that it does not know.
        unset = {key for key in ("waiting", "pool") if not getattr(self, key)}
        return json.dumps({key: value for key, value in asdict(self).items() if key not in unset})


def parse_slots(config_map: Mapping[str, Any]) -> dict[str, Slot]:
    try:
        return {node: Slot(**json.loads(text)) for node, text in config_map.get("data", {}).items()}
    except (ValueError, TypeError):
        raise Refusal(
            f"the ConfigMap kube-system/{NAME} has an entry that gpucluster did not write. Remove it."
        ) from None


def in_the_way(
    slots: Mapping[str, Slot],
    node: str,
    control_plane: bool,
    limit: int,
    now: float,
    purpose: str = RUN,
    pool: str = "",
) -> list[str]:
    """The nodes that this node must wait for.

    Control planes are counted separately from workers: they change first, and etcd's quorum decides whether
    one of them may go down. A repair waits for a run's changes. A run does not wait for a worker's repair, as
    that node was out of service already, and nobody waits for a repair that has not come back. A node that
    waits for its jobs may do so for weeks, so it only keeps further deferred nodes from being cordoned.
    """
    if node in slots and not slots[node].waiting:
        return []
    # No run orders deferred changes, and a worker's change needs the API.
    out = (name for name, slot in sorted(slots.items()) if not (slot.waiting or slot.is_for_a_repair))
    if purpose == DEFERRED_CHANGE and (others := [n for n in out if slots[n].control_plane != control_plane]):
        return others
    peers = {name: slot for name, slot in sorted(slots.items()) if slot.control_plane == control_plane}
    if purpose != DEFERRED_CHANGE or node in slots:
        peers = {name: slot for name, slot in peers.items() if not slot.waiting}
    for name, slot in list(peers.items()):
        if slot.is_for_a_repair and (slot.until < now or not (purpose == REPAIR or control_plane)):
            del peers[name]
    stuck = [name for name, slot in peers.items() if not slot.waiting and (slot.failed or slot.until < now)]
    if stuck and purpose == DEFERRED_CHANGE:
        return stuck
    if control_plane:
        return [name for name in peers if name not in stuck]
    if stuck and purpose == RUN:
        raise Refusal(
            f"not changed, as {stuck[0]} is still out of service ({slots[stuck[0]].reason}). "
            f"Mend or park {stuck[0]}, and run again."
        )
    counted = [name for name, slot in peers.items() if slot.pool == pool]
    return counted if len(counted) >= limit else []


def turn_after(ahead: Sequence[str]) -> str:
    """What a node waits for, in words."""
    return f"its turn, after {', '.join(ahead[:10]) or 'the idle nodes'}"


class Slots:
    def __init__(
        self,
        host: Host,
        node: str,
        control_plane: bool,
        check: Callable[[], None] | None = None,
        purpose: str = RUN,
    ) -> None:
        """`check` raises `Abandoned` once the slot is no longer wanted."""
        self._host, self._node, self._control_plane = host, node, control_plane
        self._check = check or partial(keep_waiting, host)
        self._api, self._purpose = as_kubelet(host), purpose

    @contextmanager
    def turn(self, reason: str, limits: TurnLimit, seconds: float) -> Iterator[None]:
        """Wait for a maintenance slot, and keep it while the block runs.

        The node also keeps the slot through a reboot, and after a failure, which stops other nodes from being
        changed.
        """
        # If the API is down, a control plane continues without a slot, since it may be what needs repair.
        if not self._control_plane or self._api.await_status(SLOTS_PATH, 200, timeout=30).status == 200:
            self._take(reason, limits, seconds)
        try:
            yield
        except (Rebooting, Abandoned) as pause:
            # Shorten the deadline. If this change is not resumed, the control planes that come earlier in the
            # next run must not wait hours for this slot.
            if self._control_plane:
                self._amend(until=time.time() + _LONGEST_REBOOT * isinstance(pause, Rebooting))
            raise
        except Exception:
            self._amend(failed=True)
            raise
        self.free()

    def is_held(self) -> bool:
        return self._own() is not None

    def is_waiting(self) -> bool:
        return (slot := self._own()) is not None and slot.waiting

    def version(self) -> str:
        return str(self._read().json()["metadata"]["resourceVersion"])

    def free(self) -> None:
        if self.is_held():
            self._api.insist("PATCH", SLOTS_PATH, {"data": {self._node: None}})

    def ahead(self, limits: TurnLimit) -> list[str]:
        return self._ahead(self._read(), limits)

    def let_others_go_first(self, limits: TurnLimit, looks: int = 5) -> None:
        """Wait until a slot stays free. A node that wants it looks each second."""
        free = 0
        while free < looks:
            free = 0 if self._wait_while(partial(self.ahead, limits)) else free + 1
            time.sleep(1)
            self._check()

    def try_to_take(self, reason: str, limits: TurnLimit, seconds: float, to_wait: bool = False) -> list[str]:
        """Returns the nodes that are in the way, or nothing once the slot is taken."""
        reason = f"{REPAIR}: {reason}" if self._purpose == REPAIR else reason
        while not (ahead := self._ahead(answer := self._read(), limits)):
            until = (answer.time or time.time()) + seconds
            slot = Slot(reason, until, self._control_plane, waiting=to_wait, pool=limits.get("pool", ""))
            change = {
                "metadata": {"resourceVersion": answer.json()["metadata"]["resourceVersion"]},
                "data": {self._node: str(slot)},
            }
            if self._api.insist("PATCH", SLOTS_PATH, change, also=(409,)).status == 200:
                break
        return ahead

    def _ahead(self, answer: Answer, limits: TurnLimit) -> list[str]:
        found, pool, now = answer.json(), limits.get("pool", ""), answer.time or time.time()
        sizes = json.loads(found["metadata"].get("annotations", {}).get(SIZES_ANNOTATION, "{}"))
        limit = nodes_allowed(limits["maxUnavailable"], sizes.get(pool, 0))
        return in_the_way(
            parse_slots(found), self._node, self._control_plane, limit, now, self._purpose, pool
        )

    def _own(self) -> Slot | None:
        slot = parse_slots(self._read().json()).get(self._node)
        return slot if slot and slot.is_for_a_repair == (self._purpose == REPAIR) else None

    def _read(self) -> Answer:
        return self._api.insist("GET", SLOTS_PATH)

    def _take(self, reason: str, limits: TurnLimit, seconds: float) -> None:
        self._wait_while(partial(self.try_to_take, reason, limits, seconds))

    def _wait_while(self, nodes_ahead: Callable[[], list[str]]) -> bool:
        """Says whether it had to wait."""
        told: list[str] = []
        while ahead := nodes_ahead():
            if ahead != told:
                say(self._host, f"waiting for {', '.join(told := ahead)}")
            time.sleep(1)
            self._check()
        return bool(told)

    def _amend(self, **fields: Any) -> None:
        answer = self._api.ask("GET", SLOTS_PATH)
        if answer.status == 200 and (change := slot_patch(answer.json(), self._node, **fields)):
            self._api.ask("PATCH", SLOTS_PATH, change)


def slot_patch(config_map: Mapping[str, Any], node: str, **fields: Any) -> dict[str, Any] | None:
    slot = parse_slots(config_map).get(node)
    return {"data": {node: str(replace(slot, **fields))}} if slot else None
