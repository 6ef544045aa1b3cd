"""A running control plane: its health, and edits to its configuration."""

import json
from collections.abc import Callable

from ..contract.member import MemberNode, MemberRequest
from ..core.errors import Refusal
from ..core.host import Host
from ..core.record import Record
from ..core.report import say
from ..shared.digest import digest
from ..system import containers
from . import kubeadm, rollback
from .api import PKI, as_guest, as_kubelet, kubectl, readiness

_MANIFESTS = "/etc/kubernetes/manifests"
_API_CLIENTS = ("kube-controller-manager", "kube-scheduler")
KUBERNETES_PODS = ("kube-apiserver", *_API_CLIENTS)
_PODS = ("etcd", *KUBERNETES_PODS)
_SERVING_FILES = (f"{PKI}/apiserver.crt", f"{PKI}/apiserver.key")
# The kubelet waits up to five minutes before it restarts a container that has ended several times.
RESTART_PATIENCE = 360


def is_ready(host: Host, address: str, timeout: float = 0) -> bool:
    return as_guest(host, address).await_status("/readyz", 200, timeout=timeout).status == 200


def require_api(host: Host, address: str, timeout: float = 45) -> None:
    answer = as_guest(host, address).await_status("/readyz", 200, timeout=timeout)
    if answer.status != 200:
        raise Refusal(
            f"this control plane's API server is not ready ({answer}). Nothing was reset, and its data is "
            "intact. On the host, look at `systemctl status kubelet`, `crictl ps -a` and "
            "`kubeadm certs check-expiration`, then run again."
        )


def await_static_pods(host: Host, node: MemberNode) -> None:
    """Wait until etcd and the API server are ready and match the manifests that the kubelet now has.

    A kubelet of another version may hash the same manifests differently, and then replaces their pods. It
    reports the node as Ready before it does so, while the old API server still answers.
    """
    pods = [pod for pod in ("etcd", "kube-apiserver") if host.exists(manifest_of(pod))]

    def are_current() -> bool:
        try:
            listed = kubectl(host, "get", f"--raw=/api/v1/nodes/{node['name']}/proxy/pods")
        except Refusal:
            return False
        wanted = {pod["metadata"]["uid"] for pod in json.loads(listed).get("items") or ()}
        return all(_ready_hash(host, node, pod) in wanted for pod in pods)

    if not host.wait_for(are_current, timeout=300, pause=1):
        raise Refusal(
            f"the kubelet does not report {' and '.join(pods)} as ready, or the API server cannot reach its "
            "port 10250. The node stays out of service. See `crictl ps -a`, then run again."
        )
    _await_api_clients(host, node)


def digests(spec: MemberRequest) -> dict[str, str]:
    cluster = spec["kubeadm"]
    return {
        # The version is left out, because only an upgrade changes it.
        "cluster": digest({**cluster, "kubernetesVersion": None}),
        "names": digest(cluster["apiServer"]["certSANs"]),
        "etcd": digest(cluster.get("etcd")),
        "proxy": digest(spec["kubeProxy"]),
    }


def edited(spec: MemberRequest, record: Record) -> set[str]:
    return {part for part, value in digests(spec).items() if record.control_plane.get(part) != value}


def mark_unknown(host: Host, record: Record, *parts: str) -> None:
    """Clear these digests, so that even the old settings count as an edit until kubeadm succeeds."""
    record.control_plane |= dict.fromkeys(parts, "")
    record.save(host)


def reconfigure(host: Host, spec: MemberRequest, record: Record) -> None:
    """Apply what the stack changed since this control plane last ran kubeadm."""
    parts = edited(spec, record)
    documents = kubeadm.init_documents(spec, spec["registration"])

    def phase(*name: str) -> None:
        kubeadm.run(host, documents, "init", "phase", *name)

    mark_unknown(host, record, *parts)
    if "cluster" in parts:
        say(host, "control plane: apply the new configuration")
        with rollback.guarded(host, (*map(manifest_of, _PODS), *_SERVING_FILES), spec["node"]["address"]):
            _rewrite_pods(host, spec["node"], parts, phase)
        phase("upload-config", "kubeadm")
    if "proxy" in parts:
        say(host, "kube-proxy: apply the new configuration")
        phase("addon", "kube-proxy")
        # Every control plane sets the same annotation, so the pods restart only once.
        change = {
            "spec": {
                "template": {"metadata": {"annotations": {"gpucluster.io/config": digests(spec)["proxy"]}}}
            }
        }
        kubectl(host, "patch", "daemonset", "kube-proxy", "--patch", json.dumps(change))
    record.control_plane = digests(spec)
    record.save(host)


def manifest_of(pod: str) -> str:
    return f"{_MANIFESTS}/{pod}.yaml"


def _rewrite_pods(host: Host, node: MemberNode, parts: set[str], phase: Callable[..., None]) -> None:
    before = {pod: host.read(manifest_of(pod)) for pod in _PODS}
    running = {pod: _ready_hash(host, node, pod) for pod in _PODS}
    if "names" in parts:
        for path in _SERVING_FILES:
            host.remove(path)
        phase("certs", "apiserver")  # The API server reloads the certificate by itself.
    if "etcd" in parts:
        phase("etcd", "local")
    phase("control-plane", "all")
    replaced = [pod for pod in _PODS if host.read(manifest_of(pod)) != before[pod]]

    def stalled() -> list[str]:
        return [pod for pod in replaced if _ready_hash(host, node, pod) in (None, running[pod])]

    if not host.wait_for(lambda: not stalled(), timeout=240, pause=1):
        raise Refusal(
            f"{' and '.join(stalled())} did not come back with the new configuration. "
            "Check `kubernetes.patches.cluster`."
        )
    require_api(host, node["address"])
    _await_api_clients(host, node)


def _await_api_clients(host: Host, node: MemberNode) -> None:
    """These exit when they lose the API server. Until they are back, no quota counts and no node joins."""
    pods = [pod for pod in _API_CLIENTS if host.exists(manifest_of(pod))]

    def stopped() -> list[str]:
        return [pod for pod in pods if not containers.of_static_pod(host, pod, node["name"])]

    if not host.wait_for(lambda: not stopped(), timeout=RESTART_PATIENCE, pause=1):
        raise Refusal(
            f"{' and '.join(stopped())} did not start again after the API server's restart. "
            "See the log under /var/log/pods."
        )


def _ready_hash(host: Host, node: MemberNode, pod: str) -> str | None:
    """The hash of the manifest that a static pod runs from, once it is ready."""
    answer = as_kubelet(host, node["address"]).ask(
        "GET", f"/api/v1/namespaces/kube-system/pods/{pod}-{node['name']}"
    )
    if answer.status != 200:
        return None
    found = answer.json()
    return (
        found["metadata"]["annotations"]["kubernetes.io/config.hash"] if readiness(found) == "True" else None
    )
