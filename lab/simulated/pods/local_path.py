"""Simulated local-path-provisioner v0.0.37. Like the real one, it makes each folder with a helper pod."""

import json
import os
import time
from pathlib import Path

from . import api
from .api import Object, dig

CLAIMS, VOLUMES = "/api/v1/persistentvolumeclaims", "/api/v1/persistentvolumes"
SETTINGS = Path("/etc/config")
PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
SELECTED_NODE = "local.path.provisioner/selected-node"


def base_path(config: Object, node: str) -> str | None:
    paths = {entry["node"]: entry.get("paths") or [] for entry in config.get("nodePathMap") or []}
    return next(iter(paths.get(node, paths.get("DEFAULT_PATH_FOR_NON_LISTED_NODES", []))), None)


def _run_helper(script: str, volume: str, node: str, folder: str) -> None:
    pods, parent = f"/api/v1/namespaces/{api.own_namespace()}/pods", os.path.dirname(folder)
    pod = json.loads((SETTINGS / "helperPod.yaml").read_text())
    pod["metadata"]["name"] += f"-{script}-{volume}"
    pod["spec"] |= {"nodeName": node, "restartPolicy": "Never"}
    pod["spec"]["volumes"] = [{"name": "data", "hostPath": {"path": parent, "type": "DirectoryOrCreate"}}]
    pod["spec"]["containers"][0] |= {
        "command": ["/bin/sh", "-c", (SETTINGS / script).read_text()],
        "env": [{"name": "VOL_DIR", "value": folder}],
        "volumeMounts": [{"name": "data", "mountPath": parent}],
    }
    api.create(pods, pod)
    path, phase = f"{pods}/{pod['metadata']['name']}", None
    deadline = time.monotonic() + 120
    while phase not in ("Succeeded", "Failed") and time.monotonic() < deadline:
        time.sleep(0.5)
        phase = dig(api.get(path), "status", "phase")
    api.delete(path)
    if phase != "Succeeded":
        raise OSError(f"the helper pod for {volume} on {node} ended as {phase}")


def _provision(claim: Object, storage_class: Object, node: str) -> None:
    metadata, spec = claim["metadata"], claim["spec"]
    name, base = f"pvc-{metadata['uid']}", base_path(json.loads((SETTINGS / "config.json").read_text()), node)
    if base is None or not set(spec["accessModes"]) <= {"ReadWriteOnce", "ReadWriteOncePod"}:
        print(f"simulated provisioner: {metadata['name']} needs a path on {node}, and access from one node")
        return
    if spec.get("volumeMode") == "Block" or api.get(f"{VOLUMES}/{name}"):
        return
    folder = os.path.join(base, f"{name}_{metadata['namespace']}_{metadata['name']}")
    _run_helper("setup", name, node, folder)
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
    volume = {
        "accessModes": spec["accessModes"],
        "capacity": {"storage": spec["resources"]["requests"]["storage"]},
        "claimRef": {key: metadata[key] for key in ("name", "namespace", "uid")},
        "hostPath": {"path": folder, "type": "DirectoryOrCreate"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
        "persistentVolumeReclaimPolicy": storage_class["reclaimPolicy"],
        "storageClassName": storage_class["metadata"]["name"],
    }
    annotations = {PROVISIONED_BY: storage_class["provisioner"], SELECTED_NODE: node}
    api.create(VOLUMES, {"metadata": {"name": name, "annotations": annotations}, "spec": volume})


def _reconcile() -> None:
    provisioner = os.environ["PROVISIONER_NAME"]
    classes = api.items("/apis/storage.k8s.io/v1/storageclasses")
    own = {entry["metadata"]["name"]: entry for entry in classes if entry["provisioner"] == provisioner}
    for claim in api.items(CLAIMS):
        node = dig(claim, "metadata", "annotations", "volume.kubernetes.io/selected-node")
        if node and claim["spec"].get("storageClassName") in own and not claim["spec"].get("volumeName"):
            _provision(claim, own[claim["spec"]["storageClassName"]], node)
    for volume in api.items(VOLUMES):
        name, notes = volume["metadata"]["name"], dig(volume, "metadata", "annotations", default={})
        state = (dig(volume, "status", "phase"), volume["spec"]["persistentVolumeReclaimPolicy"])
        if notes.get(PROVISIONED_BY) == provisioner and state == ("Released", "Delete"):
            if api.get(f"{api.NODES}/{notes[SELECTED_NODE]}"):
                _run_helper("teardown", name, notes[SELECTED_NODE], volume["spec"]["hostPath"]["path"])
            api.delete(f"{VOLUMES}/{name}")


def main() -> None:
    api.follow([CLAIMS, VOLUMES], _reconcile)
