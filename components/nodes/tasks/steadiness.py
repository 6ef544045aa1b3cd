"""Checks that the add-ons' pods stay up. One without a probe is Ready for a moment, even if it then crashes.

Only this machine's clock is used. `minReadySeconds` would depend on the nodes' clocks, and slow each rollout.
"""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from ...agent.contract.deferral import deferred_on
from ...agent.kubernetes.pods import is_ending
from ...kube.client import ApiClient
from . import Request, TaskFailed, add_ons
from .probes import troubles
from .standing import is_quarantined

_STEADY_SECONDS = 3
_MOST_NAMED = 5


@contextmanager
def watching(api: ApiClient, places: Collection[str], active: Collection[str]) -> Iterator[None]:
    """Looks at the pods before and after the block, so that the block's time counts towards the wait."""
    before, looked = _pods(api, places, active), time.monotonic()
    yield
    deadline, told = time.monotonic() + add_ons.PATIENCE, ""
    while True:
        time.sleep(max(0, looked + _STEADY_SECONDS - time.monotonic()))
        now, looked = _pods(api, places, active), time.monotonic()
        shaky = [name for name, pod in now.items() if name not in before or not _stayed_up(before[name], pod)]
        if not shaky:
            return
        if looked > deadline:
            lines = [f"{name} does not stay up.{troubles([now[name]])}" for name in shaky[:_MOST_NAMED]]
            raise TaskFailed(
                "\n".join([*lines, "See `kubectl logs --previous` of these, mend them, and run again."])
            )
        if told != (told := ", ".join(shaky[:_MOST_NAMED])):
            print(f"waiting for {told} to stay up", flush=True)
        before = now


def _stayed_up(earlier: Request, later: Request) -> bool:
    old, new = (pod["status"].get("containerStatuses", []) for pod in (earlier, later))
    old_restarts, new_restarts = ([entry["restartCount"] for entry in look] for look in (old, new))
    return old_restarts == new_restarts and all(entry["ready"] for entry in (*old, *new))


def _pods(api: ApiClient, places: Collection[str], active: Collection[str]) -> dict[str, Request]:
    """The running pods of the awaited workloads on the active nodes, by `namespace/name`."""
    workloads = add_ons.awaited(api, places)
    # The nodes are read each time, because a card can fail while we watch.
    nodes = (node for node in api.items("/api/v1/nodes") if not (is_quarantined(node) or deferred_on(node)))
    serving = {node["metadata"]["name"] for node in nodes}.intersection(active)
    return {
        f"{namespace}/{pod['metadata']['name']}": pod
        for namespace in sorted({item["metadata"]["namespace"] for item in workloads.values()})
        for pod in api.items(f"/api/v1/namespaces/{namespace}/pods")
        if pod["status"].get("phase") == "Running"
        and pod["spec"]["nodeName"] in serving
        and not is_ending(pod)
        and any(owner in workloads for owner in _owners(pod["metadata"]))
    }


def _owners(metadata: Request) -> Iterator[tuple[str, str]]:
    """By kind and `namespace/name`. A ReplicaSet is named after its Deployment and its pods' hash."""
    for owner in metadata.get("ownerReferences", ()):
        place = f"{metadata['namespace']}/{owner['name']}"
        if owner["kind"] == "ReplicaSet":
            yield "Deployment", place.rpartition("-")[0]
        else:
            yield owner["kind"], place
