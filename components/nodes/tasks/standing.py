"""Whether a node is Ready and offers the expected devices, and whether a fault is older than this run.

The end of a run marks each Node that it has verified. The start of the next run notes which of those Nodes
have failed since. That run only warns about them, and waits for all other nodes.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from ...agent.contract.health import HEALTHY, stage_of
from ...agent.kubernetes.cordons import PARKED, QUARANTINED, marks_of
from ...agent.kubernetes.own_node import VERIFIED
from ...agent.shared.digest import digest
from ...agent.shared.quantities import count
from ...kube.client import ApiClient, is_ready
from ...kube.cordons import uncordon_for
from . import Request

SOME = "some"
_FAILED_SINCE = ", failed since"
_CONFIG_MAPS, _NAME = "/api/v1/namespaces/kube-system/configmaps", "gpucluster-last-edit"
_LAST_EDIT = f"{_CONFIG_MAPS}/{_NAME}"


def shortfalls(nodes: Sequence[Request], promised: Request) -> Iterator[tuple[str, str]]:
    by_name = {node["metadata"]["name"]: node for node in nodes}
    for name, offers in promised.items():
        if name not in by_name or not is_ready(by_name[name]):
            yield name, "is not Ready"
            continue
        devices = {key: count for key, count in by_name[name]["status"]["allocatable"].items() if "/" in key}
        wrong = {key: count for key, count in offers.items() if not _meets(devices.get(key, "0"), count)}
        if wrong:
            yield name, f"should offer {_listing(wrong)}, but offers {_listing(devices) or 'no devices'}"


def note_earlier_faults(api: ApiClient, nodes: Sequence[Request], promised: Request, settings: str) -> None:
    """`settings` is the digest of the stack and the program.

    No fault is excused after an unverified edit, which may be its cause.
    """
    short, last = dict(shortfalls(nodes, promised)), api.find(_LAST_EDIT)
    may_excuse = last and last["data"]["verified"] == "true"
    begun = {"data": {"settings": settings, "verified": "false"}}
    if not last:
        api.post(_CONFIG_MAPS, {"metadata": {"name": _NAME}, **begun})
    elif last["data"]["settings"] != settings:
        api.patch(_LAST_EDIT, begun)
    for node in nodes:
        name = node["metadata"]["name"]
        if name in promised and _mark(node).startswith(mark := digest(promised[name])):
            if name not in short:
                _annotate(api, node, mark)
            elif may_excuse:
                _annotate(api, node, mark + _FAILED_SINCE)


def note_verified(api: ApiClient) -> None:
    if api.find(_LAST_EDIT):
        api.patch(_LAST_EDIT, {"data": {"verified": "true"}})


def failed_before(node: Request | None, offers: Request) -> bool:
    return bool(node and _mark(node) == digest(offers) + _FAILED_SINCE and not _is_parked(node))


def passes(api: ApiClient, node: Request, offers: Request) -> None:
    """Mark the node as verified. A node that was parked returns to service only now."""
    _annotate(api, node, digest(offers))
    unpark(api, node)


def unpark(api: ApiClient, node: Request) -> None:
    if _is_parked(node):
        uncordon_for(api, node["metadata"]["name"], PARKED)


def is_quarantined(node: Request) -> bool:
    """In any stage before its return. Its watcher returns it, and a run neither waits nor does that."""
    return stage_of(node) != HEALTHY or QUARANTINED in marks_of(node)


def fails(api: ApiClient, node: Request) -> None:
    """Remove the mark, so that the next run does not treat a fault that this run caused as a mere warning."""
    _annotate(api, node, None)


def _mark(node: Request) -> str:
    return str(node["metadata"].get("annotations", {}).get(VERIFIED, ""))


def _is_parked(node: Request) -> bool:
    return PARKED in marks_of(node)


def _annotate(api: ApiClient, node: Request, mark: str | None) -> None:
    if _mark(node) != (mark or ""):
        api.patch(
            f"/api/v1/nodes/{node['metadata']['name']}", {"metadata": {"annotations": {VERIFIED: mark}}}
        )


def _meets(quantity: str, promised: int | str) -> bool:
    return count(quantity) > 0 if promised == SOME else count(quantity) == promised


def _listing(resources: dict[str, Any]) -> str:
    return ", ".join(f"{count} {name}" for name, count in sorted(resources.items()))
