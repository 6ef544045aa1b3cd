"""`kubeadm init` and `kubeadm join`, either of which can be run again after it was cut short."""

import base64
import json
import time
from collections.abc import Mapping
from typing import Any

from ..contract.member import MemberRequest
from ..core.errors import Refusal
from ..core.host import RUN_DIR, Host
from ..core.ownership import secret
from . import join_token
from .api import API_NAME, API_PORT, PKI, as_guest, as_kubelet, readiness

API_VERSION = "kubeadm.k8s.io/v1beta4"
CRI_SOCKET = "unix:///run/containerd/containerd.sock"
SOCKET_ANNOTATION = "kubeadm.alpha.kubernetes.io/cri-socket"
ENCRYPTION_DIR = "/etc/kubernetes/encryption"
ENCRYPTION_FILE = f"{ENCRYPTION_DIR}/config.json"
PKI_FILES = {
    "ca.crt": "ca.crt",
    "ca.key": "ca.key",
    "front-proxy-ca.crt": "front-proxy-ca.crt",
    "front-proxy-ca.key": "front-proxy-ca.key",
    "etcd-ca.crt": "etcd/ca.crt",
    "etcd-ca.key": "etcd/ca.key",
    "sa.pub": "sa.pub",
    "sa.key": "sa.key",
}
_LARGEST_CLOCK_SKEW = 300
_LEFT_BY_AN_EARLIER_TRY = [
    *(f"Port-{port}" for port in (6443, 10250, 10257, 10259, 2379, 2380)),
    "DirAvailable--etc-kubernetes-manifests",
    *(
        f"FileAvailable--etc-kubernetes-{name}"
        for name in (
            "kubelet.conf",
            "bootstrap-kubelet.conf",
            "pki-ca.crt",
            "manifests-etcd.yaml",
            *(f"manifests-kube-{part}.yaml" for part in ("apiserver", "controller-manager", "scheduler")),
        )
    ),
]


def run(host: Host, documents: list[Mapping[str, Any]], *arguments: str, program: str = "kubeadm") -> str:
    path = f"{RUN_DIR}/kubeadm.yaml"  # Kept in memory, as it may contain a join token.
    host.write(
        path, "\n---\n".join(json.dumps(document, ensure_ascii=False) for document in documents), 0o600
    )
    try:
        return host.run(program, *arguments, "--config", path, timeout=1800)
    finally:
        host.remove(path)


def init_documents(spec: MemberRequest, registration: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    init = {
        "apiVersion": API_VERSION,
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": spec["node"]["address"]},
        "nodeRegistration": registration,
        # kubeadm always creates a token, so let it expire at once. Each join gets its own token.
        "bootstrapTokens": [{"ttl": "1s"}],
    }
    return [init, spec["kubeadm"], spec["kubeProxy"]]


def etcd_folder(spec: MemberRequest) -> str:
    return str(spec["kubeadm"].get("etcd", {}).get("local", {}).get("dataDir", "/var/lib/etcd"))


def registration_of(spec: MemberRequest, labels: Mapping[str, str], resuming: bool) -> dict[str, Any]:
    registration = dict(spec["registration"])
    if labels:
        given = ",".join(f"{key}={value}" for key, value in sorted(labels.items()))
        others = registration.get("kubeletExtraArgs", [])
        registration["kubeletExtraArgs"] = [*others, {"name": "node-labels", "value": given}]
    ignored = registration.get("ignorePreflightErrors", [])
    if resuming and "all" not in ignored:
        data = [f"DirAvailable-{etcd_folder(spec).replace('/', '-')}"] if "kubeadm" in spec else []
        registration["ignorePreflightErrors"] = [*ignored, *data, *_LEFT_BY_AN_EARLIER_TRY]
    return registration


def install_identity(host: Host) -> None:
    """Give a control plane the cluster's CAs and the key that encrypts Secrets."""
    for name, path in PKI_FILES.items():
        host.write(f"{PKI}/{path}", secret(host, name), 0o600 if name.endswith(".key") else 0o644)
    keys = [{"name": "key1", "secret": secret(host, "encryption.key")}]
    configuration = {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "EncryptionConfiguration",
        "resources": [
            {"resources": ["secrets"], "providers": [{"secretbox": {"keys": keys}}, {"identity": {}}]}
        ],
    }
    host.write(ENCRYPTION_FILE, json.dumps(configuration), 0o600)


def init(host: Host, spec: MemberRequest, registration: Mapping[str, Any]) -> None:
    run(
        host, init_documents(spec, registration), "init", "--skip-token-print", "--skip-certificate-key-print"
    )


def check_way_in(host: Host, is_control_plane: bool) -> None:
    """Check the API, the token and the clock. kubeadm would wait five minutes and not name the fault."""
    answer = as_guest(host, token=join_token.read(host)).await_status("/version", 200, timeout=30)
    if answer.status == 401:
        raise Refusal("the API refused this node's join token. Run `pulumi up` again, which makes a new one.")
    if answer.status != 200:
        advice = f"Open port {API_PORT} between the nodes, and see that a control plane is up."
        if is_control_plane:
            advice += " A new cluster is never started in place of a lost one: see docs/troubleshooting.md."
        raise Refusal(f"the API at {API_NAME}:{API_PORT} does not answer this host ({answer}). {advice}")
    skew = time.time() - (answer.time or time.time())
    if abs(skew) > _LARGEST_CLOCK_SKEW:
        raise Refusal(
            f"this host's clock is {abs(skew):.0f} s {'ahead of' if skew > 0 else 'behind'} the control "
            "plane's, so certificates would fail. Turn on time synchronisation on both."
        )


def await_free_name(host: Host, name: str) -> None:
    """A reinstalled host takes over its Node, once the cluster has noticed that the old kubelet is gone."""
    api = as_guest(host, token=join_token.read(host))

    def is_free() -> bool:
        answer = api.ask("GET", f"/api/v1/nodes/{name}")
        return answer.status != 200 or readiness(answer.json()) != "True"

    if not host.wait_for(is_free, timeout=150, pause=2):
        raise Refusal(
            f'another machine is the node "{name}", and is Ready. Check the address, or switch that one off.'
        )


def join(host: Host, spec: MemberRequest, registration: Mapping[str, Any], resuming: bool) -> None:
    node = spec["node"]
    registered = resuming and as_kubelet(host).ask("GET", f"/api/v1/nodes/{node['name']}").status == 200
    if registered and "kubeadm" not in spec:
        return
    cluster = {
        "server": f"https://{API_NAME}:{API_PORT}",
        "certificate-authority-data": base64.b64encode(secret(host, "ca.crt").encode()).decode(),
    }
    discovery = f"{RUN_DIR}/discovery.yaml"
    # kubeadm wants exactly one cluster here, with an empty name.
    kubeconfig = {"apiVersion": "v1", "kind": "Config", "clusters": [{"name": "", "cluster": cluster}]}
    host.write(discovery, json.dumps(kubeconfig), 0o600)
    document: dict[str, Any] = {
        "apiVersion": API_VERSION,
        "kind": "JoinConfiguration",
        "discovery": {"file": {"kubeConfigPath": discovery}, "tlsBootstrapToken": join_token.read(host)},
        "nodeRegistration": registration,
    }
    if "kubeadm" in spec:
        document["controlPlane"] = {"localAPIEndpoint": {"advertiseAddress": node["address"]}}
    if registered:
        document["skipPhases"] = ["kubelet-start", "kubelet-wait-bootstrap"]
    try:
        run(host, [document], "join")
    finally:
        join_token.drop_copy(host)
    host.remove(discovery)
