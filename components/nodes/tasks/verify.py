"""Ends an `up`: each node is Ready and offers what its mode promises, and a pod can look up a name."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ...kube.client import ApiClient, is_ready, readiness
from . import Request, TaskFailed

# A driver container builds its modules on first start.
_NODE_PATIENCE = 20 * 60
_LOOKUP_PATIENCE = 5 * 60
_SILENCE_PATIENCE = 90
SOME = "some"
_PODS = "/api/v1/namespaces/kube-system/pods"


def verify(request: Request, secrets: Request) -> None:
    api = ApiClient(secrets["kubeconfig"])
    _await_nodes(api, request["nodes"])
    _look_up(api, request["lookup"])
    print(f"verified {len(request['nodes'])} nodes")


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
            lines = [f"{name} {fault}.{_troubled_pods(api, name)}" for name, fault in found.items()]
            raise TaskFailed(
                "\n".join([*lines, "Mend this and run again. To go on without a node, park it."])
            )
        if told != (told := ", ".join(found)):
            print(f"waiting for {told}", flush=True)
        time.sleep(1)


def _look_up(api: ApiClient, lookup: Request) -> None:
    script = 'until timeout 2 nslookup -type=a "$0"; do sleep 0.5; done'
    container = {"name": "lookup", "image": lookup["image"], "command": ["sh", "-c", script, lookup["name"]]}
    pod = {
        "metadata": {"generateName": "gpucluster-lookup-"},
        "spec": {
            "nodeName": lookup["node"],
            "restartPolicy": "Never",
            "activeDeadlineSeconds": _LOOKUP_PATIENCE + 60,
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": False,
            "tolerations": [{"operator": "Exists"}],
            "containers": [container],
        },
    }
    _holds_within(60, lambda: api.find("/api/v1/namespaces/kube-system/serviceaccounts/default") is not None)
    path = f"{_PODS}/{api.post(_PODS, pod)['metadata']['name']}"
    try:
        if not _holds_within(_LOOKUP_PATIENCE, lambda: api.get(path)["status"].get("phase") == "Succeeded"):
            raise TaskFailed(
                f"A pod on {lookup['node']} could not look up {lookup['name']}."
                f"{_troubled_pods(api, lookup['node'])}\n"
                "See that CoreDNS runs, and that UDP port 8472 is open between the nodes."
            )
    finally:
        api.delete(path)


def _holds_within(seconds: float, condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.5)
    return True


def _troubled_pods(api: ApiClient, node: str) -> str:
    lines = []
    for pod in api.get("/api/v1/pods", fieldSelector=f"spec.nodeName={node}")["items"]:
        for container in pod["status"].get("initContainerStatuses", []) + pod["status"].get(
            "containerStatuses", []
        ):
            if waiting := container["state"].get("waiting"):
                place = f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"
                lines.append(
                    f"\n  {place}: {waiting.get('reason')} {waiting.get('message', '')[:300]}".rstrip()
                )
                break
    return "".join(lines[:10])


def _meets(quantity: str, promised: int | str) -> bool:
    return _number(quantity) > 0 if promised == SOME else _number(quantity) == promised


def _number(quantity: str) -> int:
    """The API writes 1000 as `1k`."""
    digits, suffix = re.findall(r"(\d+)(.*)", quantity)[0]
    return int(digits) * {"k": 1000, "M": 1000_000}.get(suffix, 1)


def _listing(resources: dict[str, Any]) -> str:
    return ", ".join(f"{count} {name}" for name, count in sorted(resources.items()))
