"""Maintenance slots: one ConfigMap, with an entry for each node that is permitted to be out of service."""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from ..core.errors import Abandoned, Rebooting, Refusal
from ..core.host import Host
from ..core.report import say
from ..core.session import keep_waiting
from .api import Answer, as_kubelet

NAME = "gpucluster-maintenance"
SLOTS_PATH = f"/api/v1/namespaces/kube-system/configmaps/{NAME}"
REPAIR = "a repair"
"""How the reason begins in the slot of a quarantined node, which acts with no run connected."""
_LONGEST_REBOOT = 20 * 60


@dataclass(frozen=True)
class Slot:
    reason: str
    until: float
    """The deadline, by the API server's clock. A node that is out of service for longer counts as failed."""
    control_plane: bool
    failed: bool = False

    @property
    def is_for_a_repair(self) -> bool:
        return self.reason.startswith(REPAIR)

    def __str__(self) -> str:
        return json.dumps(asdict(self))


def parse_slots(config_map: Mapping[str, Any]) -> dict[str, Slot]:
    try:
        return {node: Slot(**json.loads(text)) for node, text in config_map.get("data", {}).items()}
    except (ValueError, TypeError):
        raise Refusal(
            f"the ConfigMap kube-system/{NAME} has an entry that gpucluster did not write. Remove it."
        ) from None


def in_the_way(
    slots: Mapping[str, Slot], node: str, control_plane: bool, limit: int, now: float, repairs: bool = False
) -> list[str]:
    """The nodes that this node must wait for.

    Control planes are counted separately from workers: they change first, and etcd's quorum decides whether
    one of them may go down. A repair waits for a run's changes. A run does not wait for a worker's repair, as
    that node was out of service already, and nobody waits for a repair that has not come back.
    """
    if node in slots:
        return []
    peers = {name: slot for name, slot in sorted(slots.items()) if slot.control_plane == control_plane}
    for name, slot in list(peers.items()):
        if slot.is_for_a_repair and (slot.until < now or not (repairs or control_plane)):
            del peers[name]
    stuck = [name for name, slot in peers.items() if slot.failed or slot.until < now]
    if control_plane:
        return [name for name in peers if name not in stuck]
    if stuck and not repairs:
        raise Refusal(
            f"not changed, as {stuck[0]} is still out of service ({slots[stuck[0]].reason}). "
            f"Mend or park {stuck[0]}, and run again."
        )
    return list(peers) if len(peers) >= limit else []


class Slots:
    def __init__(
        self,
        host: Host,
        node: str,
        control_plane: bool,
        check: Callable[[], None] | None = None,
        for_a_repair: bool = False,
    ) -> None:
        """`check` raises `Abandoned` once the slot is no longer wanted."""
        self._host, self._node, self._control_plane = host, node, control_plane
        self._check = check or partial(keep_waiting, host)
        self._api, self._for_a_repair = as_kubelet(host), for_a_repair

    @contextmanager
    def turn(self, reason: str, limit: int, seconds: float) -> Iterator[None]:
        """Wait for a maintenance slot, and keep it while the block runs.

        The node also keeps the slot through a reboot, and after a failure, which stops other nodes from being
        changed.
        """
        # If the API is down, a control plane continues without a slot, since it may be what needs repair.
        if not self._control_plane or self._api.await_status(SLOTS_PATH, 200, timeout=30).status == 200:
            self._take(reason, limit, seconds)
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
        slot = parse_slots(self._read().json()).get(self._node)
        return slot is not None and slot.is_for_a_repair == self._for_a_repair

    def free(self) -> None:
        if self.is_held():
            self._api.insist("PATCH", SLOTS_PATH, {"data": {self._node: None}})

    def try_to_take(self, reason: str, limit: int, seconds: float) -> list[str]:
        """Returns the nodes that are in the way, or nothing once the slot is taken."""
        reason = f"{REPAIR}: {reason}" if self._for_a_repair else reason
        while True:
            answer = self._read()
            now, found = answer.time or time.time(), answer.json()
            slots, is_plane = parse_slots(found), self._control_plane
            if ahead := in_the_way(slots, self._node, is_plane, limit, now, self._for_a_repair):
                return ahead
            change = {
                "metadata": {"resourceVersion": found["metadata"]["resourceVersion"]},
                "data": {self._node: str(Slot(reason, now + seconds, is_plane))},
            }
            if self._api.insist("PATCH", SLOTS_PATH, change, also=(409,)).status == 200:
                return []

    def _read(self) -> Answer:
        return self._api.insist("GET", SLOTS_PATH)

    def _take(self, reason: str, limit: int, seconds: float) -> None:
        told: list[str] = []
        while ahead := self.try_to_take(reason, limit, seconds):
            if ahead != told:
                say(self._host, f"waiting for {', '.join(told := ahead)}")
            time.sleep(1)
            self._check()

    def _amend(self, **fields: Any) -> None:
        answer = self._api.ask("GET", SLOTS_PATH)
        if answer.status == 200 and (change := slot_patch(answer.json(), self._node, **fields)):
            self._api.ask("PATCH", SLOTS_PATH, change)


def slot_patch(config_map: Mapping[str, Any], node: str, **fields: Any) -> dict[str, Any] | None:
    slot = parse_slots(config_map).get(node)
    return {"data": {node: str(replace(slot, **fields))}} if slot else None
