"""Simulated operator of CDI v1.66.0. It makes StorageProfiles, and imports no disk."""

from . import api
from .api import Object, dig
from .objects import blocks_uninstall, conditions, definition

VERSION = "v1.66.0"
GROUP = "/apis/cdi.kubevirt.io/v1beta1"
CDIS, PROFILES = f"{GROUP}/cdis", f"{GROUP}/storageprofiles"
CLASSES = "/apis/storage.k8s.io/v1/storageclasses"
FINALIZER = "operator.cdi.kubevirt.io"
DEFINITIONS = [
    definition("storageprofiles.cdi.kubevirt.io", "StorageProfile", "v1beta1", "Cluster"),
    definition("datavolumes.cdi.kubevirt.io", "DataVolume", "v1beta1", "Namespaced", short="dv dvs"),
]


def _profile(storage_class: Object) -> None:
    """Upstream's table of provisioners has none of the lab's, so a profile says only what its spec says."""
    name = storage_class["metadata"]["name"]
    head = {"apiVersion": "cdi.kubevirt.io/v1beta1", "kind": "StorageProfile"}
    api.create(PROFILES, {**head, "metadata": {"name": name}, "spec": {}})
    claims = dig(api.get(f"{PROFILES}/{name}"), "spec", "claimPropertySets")
    status = {"storageClass": name, "provisioner": storage_class["provisioner"], "claimPropertySets": claims}
    api.patch(f"{PROFILES}/{name}/status", {"status": status})


def _uninstall(path: str, cdi: Object) -> None:
    if blocks_uninstall(cdi) and api.items(f"{GROUP}/datavolumes"):
        return
    for crd in DEFINITIONS:
        api.delete(f"{api.CRDS}/{crd['metadata']['name']}")
    api.patch(path, {"metadata": {"finalizers": None}})


def _reconcile() -> None:
    for cdi in api.items(CDIS):
        path = f"{CDIS}/{cdi['metadata']['name']}"
        if "deletionTimestamp" in cdi["metadata"]:
            _uninstall(path, cdi)
            continue
        for crd in DEFINITIONS:
            api.create(api.CRDS, crd)
        classes = api.items(CLASSES)
        for storage_class in classes:
            _profile(storage_class)
        for gone in {p["metadata"]["name"] for p in api.items(PROFILES)} - {
            c["metadata"]["name"] for c in classes
        }:
            api.delete(f"{PROFILES}/{gone}")
        versions = dict.fromkeys(("observedVersion", "operatorVersion", "targetVersion"), VERSION)
        status = {"phase": "Deployed", "conditions": conditions(True), **versions}
        # Like upstream's, this kind has no status subresource.
        api.patch(path, {"metadata": {"finalizers": [FINALIZER]}, "status": status})


def main() -> None:
    api.follow([CDIS, CLASSES, PROFILES], _reconcile)
