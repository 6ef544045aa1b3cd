"""Labels and taints from the stack file. Those that others set are left alone."""

import json
from typing import Any

from ...kube.client import ApiClient, ApiError
from ..node_metadata import CONTROL_PLANE_TAINT, OWNED_ANNOTATION, ROLE_LABEL, SSH_ANNOTATION
from . import Request, TaskFailed
from .plugins import await_plugins, reload_plugin

_ATTEMPTS = 10


def apply(request: Request, secrets: Request) -> None:
    api = ApiClient(secrets["kubeconfig"])
    listed = {node["metadata"]["name"]: node for node in api.items("/api/v1/nodes")}
    missing = sorted(set(request) - set(listed))
    if missing:
        raise TaskFailed(
            f"The cluster has no Node {', '.join(missing)}. Restart the kubelet there, and run again."
        )
    reloaded = {}
    for name, wanted in request.items():
        node = listed[name]
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                if change := patch_for(node, wanted):
                    api.patch(f"/api/v1/nodes/{name}", change)
                break
            except ApiError as error:
                if error.status != 409 or not attempts_left:
                    raise
                node = api.get(f"/api/v1/nodes/{name}")
        if wanted["plugin"] and reload_plugin(api, node, wanted["plugin"]):
            reloaded[name] = wanted["plugin"]
    await_plugins(api, reloaded)


def patch_for(node: Request, wanted: Request) -> dict[str, Any] | None:
    metadata, taints = node["metadata"], node["spec"].get("taints", [])
    annotations = metadata.get("annotations", {})
    owned = json.loads(annotations.get(OWNED_ANNOTATION, '{"labels": [], "taints": []}'))
    labels = dict.fromkeys(owned["labels"]) | dict(wanted["labels"])
    if metadata.get("labels", {}).get(ROLE_LABEL) == "control-plane":
        # kubeadm sets this label only once, so a recreated Node lacks it.
        labels[CONTROL_PLANE_TAINT] = ""
    labels = {key: value for key, value in labels.items() if metadata.get("labels", {}).get(key) != value}

    wanted_ids = [_id(taint) for taint in wanted["taints"]]
    ours = {*owned["taints"], *wanted_ids, f"{CONTROL_PLANE_TAINT}:NoSchedule"}
    kept = [taint for taint in taints if _id(taint) not in ours or _plain(taint) in wanted["taints"]]
    new_taints = kept + [taint for taint in wanted["taints"] if taint not in map(_plain, kept)]

    notes = {
        OWNED_ANNOTATION: json.dumps({"labels": sorted(wanted["labels"]), "taints": wanted_ids}),
        SSH_ANNOTATION: wanted["ssh"],
    }
    if not labels and new_taints == taints and notes.items() <= annotations.items():
        return None
    # A patch replaces the whole list of taints, so resourceVersion protects a controller's concurrent change.
    return {
        "metadata": {"resourceVersion": metadata["resourceVersion"], "labels": labels, "annotations": notes},
        "spec": {"taints": new_taints},
    }


def _id(taint: Request) -> str:
    return f"{taint['key']}:{taint['effect']}"


def _plain(taint: Request) -> dict[str, str]:
    return {key: value for key, value in taint.items() if key != "timeAdded"}
