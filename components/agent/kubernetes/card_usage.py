"""How full a node's cards are under HAMi, from the annotations of its Node and its pods."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from . import pods
from .pods import Pod

_REGISTER, _ALLOCATED = "hami.io/node-nvidia-register", "hami.io/vgpu-devices-allocated"


@dataclass(frozen=True)
class Usage:
    cards: list[float]
    """How full each card is, from 0 to 1.

    Only HAMi records which card a pod uses. In other modes, the cards are assumed to fill in order.
    """
    by_namespace: dict[str, float]
    """Each namespace's usage, measured in cards."""
    offered: int
    room: int
    """The most that one more pod could get: MiB of one card under HAMi, and otherwise a number of devices."""


def of_hami(node: Mapping[str, Any], running: Iterable[Pod], offered: int) -> Usage:
    """The usage of HAMi's cards.

    A card is as full as the fullest of its memory, its cores and its number of shares.
    """
    cards = json.loads(node["metadata"].get("annotations", {}).get(_REGISTER, "[]"))
    taken: dict[str, list[tuple[str, tuple[int, int, int]]]] = {card["id"]: [] for card in cards}
    for pod in running:
        text = "" if pods.has_ended(pod) else pod["metadata"].get("annotations", {}).get(_ALLOCATED, "")
        for share in filter(None, text.replace(";", ":").split(":")):
            card, _, memory, cores = [*share.split(","), "", "", ""][:4]
            if memory.isdecimal() and cores.isdecimal():  # Any team can write this annotation.
                entry = (pod["metadata"]["namespace"], (int(memory), int(cores), 1))
                taken.setdefault(card.partition("[")[0], []).append(entry)
    fills, teams, room = [], dict[str, float](), 0
    listed = {card["id"]: card for card in cards}
    for identity, shares in taken.items() if cards else ():
        # A failed card disappears from HAMi's list. It is the same model as the others, so use their limits.
        limits = [listed.get(identity, cards[0]).get(key) or 1 for key in ("devmem", "devcore", "count")]
        works = offered and listed.get(identity, {}).get("health")
        parts = [sum(share[index] for _, share in shares) / limit for index, limit in enumerate(limits)]
        fullest = parts.index(max(parts))
        fills += [min(parts[fullest], 1)] if works else []
        for namespace, share_of_pod in shares:
            teams[namespace] = teams.get(namespace, 0) + share_of_pod[fullest] / limits[fullest]
        if works and max(parts) < 1:
            room = max(room, round(limits[0] * (1 - parts[0])))
    return Usage(fills, teams, offered, room)
