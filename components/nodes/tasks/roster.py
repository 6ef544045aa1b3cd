"""Removes the Nodes and etcd members that have left the stack file, and parks those that it parks."""

from collections.abc import Sequence

from ...agent.api import readiness
from ...agent.report import WARNING_PREFIX
from ...kube.client import ApiClient
from ..names import PARKED_ANNOTATION, ROLE_LABEL, SSH_ANNOTATION
from . import Request, TaskFailed
from .drain import drain

_ON_EVERY_NODE = (
    "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy",
    "/apis/apps/v1/namespaces/kube-flannel/daemonsets/kube-flannel-ds",
)


def reconcile(request: Request, secrets: Request) -> None:
    api = ApiClient(secrets["kubeconfig"])
    present = api.get("/api/v1/nodes", labelSelector=ROLE_LABEL)["items"]
    leaving = departures(present, request)
    keep_classes_in_use(api, request)
    parked = [node for node in present if request["nodes"].get(node["metadata"]["name"], {}).get("parked")]
    for node in parked:
        _park(api, node, request)
    _roll_past_parked_nodes(api, len(parked))
    for node in leaving:
        name = node["metadata"]["name"]
        print(f"{name}: draining", flush=True)
        drain(api, node, request["drainSeconds"], for_good=True)
        if node["metadata"]["labels"][ROLE_LABEL] == "control-plane":
            _remove_etcd_member(name, request["hosts"], secrets["keys"])
        silent = readiness(api.get(f"/api/v1/nodes/{name}")) == "Unknown"
        api.delete(f"/api/v1/nodes/{name}")
        print(f"{name}: removed", flush=True)
        if silent:
            print(f"{WARNING_PREFIX}{name} was silent. Unless SSH can still reset it, reinstall it.")


def keep_classes_in_use(api: ApiClient, request: Request) -> None:
    """Pulumi deletes last, so stopping here keeps a driver without which no volume can be unmounted."""
    for driver in api.get("/apis/storage.k8s.io/v1/csidrivers")["items"]:
        name = driver["metadata"]["name"].removeprefix("org.democratic-csi.")
        release = driver["metadata"].get("annotations", {}).get("meta.helm.sh/release-name")
        if release != f"csi-{name}" or name in (*request["classes"], *request["retire"]):
            continue
        volumes = api.get("/api/v1/persistentvolumes")["items"]
        if any(
            volume["spec"].get("csi", {}).get("driver") == f"org.democratic-csi.{name}" for volume in volumes
        ):
            raise TaskFailed(
                f"The storage class {name} has left the file, and still has volumes. Put it back until "
                "they are deleted, or list it under `retire`. Nothing was removed."
            )


def departures(present: Sequence[Request], request: Request) -> list[Request]:
    """The Nodes to remove. If one of them may not go, none does."""
    leaving = [node for node in present if node["metadata"]["name"] not in request["nodes"]]
    objections = [objection for node in leaving if (objection := _objection(node, request))]
    if objections:
        raise TaskFailed("\n".join([*objections, "No node was drained or reset."]))
    return leaving


def _objection(node: Request, request: Request) -> str | None:
    name, role = node["metadata"]["name"], node["metadata"]["labels"][ROLE_LABEL]
    addresses = {
        entry["address"] for entry in node["status"].get("addresses", []) if entry["type"] == "InternalIP"
    }
    ssh = node["metadata"].get("annotations", {}).get(SSH_ANNOTATION)
    # A new machine may get a dead one's address. The agent refuses a host that is only renamed.
    replaced = name in request["retire"] and readiness(node) == "Unknown"
    for other, entry in request["nodes"].items():
        if not replaced and (entry["address"] in addresses or entry["ssh"] == ssh):
            return (
                f'{name} has left the file, but its host is back as "{other}", and a node cannot be renamed. '
                "Put the old name back; or take the node out, run `pulumi up`, and add it under the new name."
            )
    if role != "worker" and name not in request["retire"]:
        return f"{name} has left the file, and its role is {role}. Put it back, or list it under `retire`."
    return None


def _park(api: ApiClient, node: Request, request: Request) -> None:
    """It returns with its labels, once its host has caught up with what it missed."""
    name = node["metadata"]["name"]
    api.patch(f"/api/v1/nodes/{name}", {"metadata": {"annotations": {PARKED_ANNOTATION: "true"}}})
    drain(api, node, request["drainSeconds"], for_good=False, evict_jobs=request["evictJobs"])


def _roll_past_parked_nodes(api: ApiClient, parked: int) -> None:
    """A node that is off would use up a DaemonSet's one place, and no other node would get a new version."""
    for path in _ON_EVERY_NODE:
        found = api.find(path)
        allowed = found and found["spec"]["updateStrategy"].get("rollingUpdate", {}).get("maxUnavailable")
        if isinstance(allowed, int) and allowed != 1 + parked:
            api.patch(path, {"spec": {"updateStrategy": {"rollingUpdate": {"maxUnavailable": 1 + parked}}}})


def _remove_etcd_member(member: str, control_planes: Request, keys: list[str]) -> None:
    from .hosts import ask_each, failures  # Most runs need not pay for importing SSH.

    tried = []
    for name, login in control_planes.items():
        failure = failures(ask_each({name: login}, keys, "remove-etcd-member", {"member": member}))
        if not failure:
            return
        tried.append(failure)
    raise TaskFailed(
        "\n".join([*tried, f"{member} is drained, and still a member. Run again once etcd is healthy."])
    )
