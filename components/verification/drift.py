"""How the cluster itself differs from what the last run applied."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..kube.client import ApiClient, ApiError
from ..kube.helm_records import decode, history, lost_objects
from ..nodes.tasks.add_ons import OF_KUBEADM, workloads
from ..nodes.tasks.labels import patch_for
from .objects import BRING_BACK, check_objects
from .own_add_ons import is_own, own_drift


def read(
    api: ApiClient, state: Sequence[Any], commands: Mapping[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    """The Nodes by name, and the faults that concern no single host, each with its fix."""
    try:
        nodes = {node["metadata"]["name"]: node for node in api.items("/api/v1/nodes")}
        found = [f"{fault}. Run `{BRING_BACK}`." for fault in _of_add_ons(api, state)]
        found += own_drift(api, state)
        present = workloads(api)
    except ApiError as error:
        return {}, [f"{error}. See docs/troubleshooting.md."]
    for place, kind in OF_KUBEADM.items():
        if (kind, place) not in present:
            found.append(
                f"{kind} {place} is missing. See `Objects that someone deleted` in docs/troubleshooting.md."
            )
    for name in sorted(_request(commands, "labels").keys() - nodes.keys()):
        found.append(
            f"the Node {name} is missing. Run `systemctl restart kubelet` on its host, and check again."
        )
    return nodes, found


def of_node(name: str, node: Mapping[str, Any] | None, commands: Mapping[str, Any]) -> list[str]:
    """The changes that would restore the Node's labels and taints.

    `commands` come from the state, so an edit that has not been applied yet does not count as drift.
    """
    member, applied = _request(commands, f"{name}-member"), _request(commands, "labels").get(name)
    if not (node and member):
        return []
    present = node["metadata"].get("labels", {})
    own = member["plainLabels"] | member["modeLabels"]
    labels = {key: value for key, value in own.items() if present.get(key) != value}
    change = (patch_for(node, applied) if applied else None) or {"metadata": {"labels": {}}, "spec": {}}
    labels |= change["metadata"]["labels"]
    taints = [
        taint for taint in change["spec"].get("taints", ()) if taint not in node["spec"].get("taints", [])
    ]
    return [
        *(
            f"drop the label {key}" if value is None else f"set the label {key}={value}"
            for key, value in labels.items()
        ),
        *(f"set the taint {taint['key']}:{taint['effect']}" for taint in taints),
    ]


def _of_add_ons(api: ApiClient, state: Sequence[Any]) -> Iterator[str]:
    for item in state:
        if item["type"].endswith(":Release") and not is_own(item):
            name, namespace = (item["inputs"][key] for key in ("name", "namespace"))
            for record in history(api, namespace, name)[-1:]:
                yield from (f"{name} has lost its {lost}" for lost in lost_objects(api, decode(record)))
    for result in check_objects(api, state):
        if result.outcome == "failed":
            yield f"{result.subject}: {result.found}"


def _request(commands: Mapping[str, Any], name: str) -> Any:
    return json.loads(commands[name]["inputs"]["stdin"]) if name in commands else {}
