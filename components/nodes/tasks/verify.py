"""Ends an `up`: each node is Ready and offers what its mode promises, and names and volumes work."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from ...agent.api import readiness
from ...agent.pods import count
from ...kube.client import ApiClient, is_ready
from . import Request, TaskFailed, flannel
from .probes import holds_within, look_up, remove_leftovers, troubled_pods, try_volume

# A driver container builds its modules on first start.
_NODE_PATIENCE = 20 * 60
# A node counts as silent only after most of a minute without a sign.
_SILENCE_PATIENCE = 30
SOME = "some"


def verify(request: Request, secrets: Request) -> None:
    api = ApiClient(secrets["kubeconfig"])
    _await_nodes(api, request["nodes"])
    if request["flannel"]:
        flannel.roll_out(api, request["nodes"])
    remove_leftovers(api)
    look_up(api, request["lookup"])
    for storage_class in request["classes"]:
        try_volume(api, storage_class, request["lookup"]["image"])
    print(f"verified {len(request['nodes'])} nodes")


def await_own_network(request: Request, secrets: Request) -> None:
    api = ApiClient(secrets["kubeconfig"])
    if not holds_within(30, lambda: any(map(is_ready, api.get("/api/v1/nodes")["items"]))):
        raise TaskFailed(
            "The control plane is up, and `network.cni` is none, so no pod can start yet.\n"
            "Get access with `gpucluster kubeconfig`, install your pod network, and run again."
        )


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


def _await_nodes(api: ApiClient, promised: Request) -> None:
    started, told = time.monotonic(), ""
    while found := dict(shortfalls(nodes := api.get("/api/v1/nodes")["items"], promised)):
        waited = time.monotonic() - started
        silent = {node["metadata"]["name"] for node in nodes if readiness(node) == "Unknown"}
        if waited > _NODE_PATIENCE or (waited > _SILENCE_PATIENCE and set(found) <= silent):
            lines = [f"{name} {fault}.{troubled_pods(api, name)}" for name, fault in found.items()]
            raise TaskFailed(
                "\n".join([*lines, "Mend this and run again. To go on without a node, park it."])
            )
        if told != (told := ", ".join(found)):
            print(f"waiting for {told}", flush=True)
        time.sleep(0.25 if waited < 30 else 1)


def _meets(quantity: str, promised: int | str) -> bool:
    return count(quantity) > 0 if promised == SOME else count(quantity) == promised


def _listing(resources: dict[str, Any]) -> str:
    return ", ".join(f"{count} {name}" for name, count in sorted(resources.items()))
