"""A status as rows and lines."""

import math
from collections.abc import Iterator

from .report import NodeStatus, Status

HEAD = ("NODE", "POOL", "MODE", "STATE", "CARDS", "USED", "KUBERNETES", "CONTAINERD", "DRIVER")
_FILLS = "·▁▂▃▄▅▆▇█"
_MISSING = "x"


def drawn(node: NodeStatus) -> str:
    """One sign for each card.

    The full and the empty sign are used only for a completely full or free card.
    """
    signs = (_FILLS[-1 if fill >= 1 else math.ceil(fill * 7)] for fill in node.cards)
    return "".join(signs) + _MISSING * (node.gpus - len(node.cards))


def row(node: NodeStatus) -> list[str]:
    used = f"{_cards(sum(node.cards))} of {node.gpus}" if node.gpus else None
    cells = (node.name, node.pool, node.mode, node.state, drawn(node), used)
    return [cell or "-" for cell in (*cells, node.kubernetes, node.containerd, node.driver)]


def summary(status: Status, now: float) -> Iterator[str]:
    total = sum(node.gpus for node in status.nodes)
    out = total - status.used - status.free
    yield f"GPUs: {_cards(status.used)} used, {_cards(status.free)} free, {_cards(out)} out of service"
    if status.teams:
        ranked = sorted(status.teams.items(), key=lambda team: (-team[1], team[0]))
        yield f"By team: {', '.join(f'{name} {_cards(cards)}' for name, cards in ranked)}"
    for title, figures in (
        ("GPU-hours in the last 7 days", status.gpu_hours),
        ("Held but idle for an hour", status.held_but_idle),
    ):
        if figures:
            yield f"{title}: {', '.join(f'{name} {_cards(n)}' for name, n in sorted(figures.items()))}"
    yield f"Add-ons: {', '.join(f'{name} {version}' for name, version in status.add_ons.items()) or 'none'}"
    if (expiry := status.certificates_expire) is not None:
        left = f"expire in {span(expiry - now)}" if expiry > now else "have EXPIRED"
        yield f"Certificates {left}"
    for what, when in (("etcd snapshot", status.last_snapshot), ("`gpucluster backup`", status.last_backup)):
        yield f"Last {what}: {f'{span(now - when)} ago' if when else 'none found'}"
    copies = (f"{place} {span(now - when)} ago" for place, when in status.last_copies.items())
    yield f"Last copy: {', '.join(copies) or 'none found'}"
    yield from (f"Note: {note}" for note in status.notes)
    yield from (f"Problem: {problem}" for problem in status.problems)


def _cards(number: float) -> str:
    return f"{abs(round(number, 2)):g}"


def span(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600)):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{max(seconds, 0) // 60:.0f} min"
