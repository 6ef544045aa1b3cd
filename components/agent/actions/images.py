"""Pulls Kubernetes' own images before a node needs them: to join, or in an upgrade."""

from ..contract.host_spec import HostSpec
from ..contract.member import MemberRequest
from ..core.errors import Refusal
from ..core.host import STATE_DIR, Host
from ..core.record import PERMIT_PATH, Record
from ..kubernetes import kubeadm
from ..steps.containerd_config import REGISTRIES_DIR
from ..system.containers import CTR

_CONTROL_PLANE = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
_PULL = (*CTR, "images", "pull", f"--hosts-dir={REGISTRIES_DIR}")
_LONGEST_PULL = 300
_DOWNLOADS = "/var/cache/apt/archives"
_UNPACKED = f"{STATE_DIR}/next-kubeadm"


def pull_ahead(host: Host, spec: HostSpec, record: Record) -> None:
    """Pull images in the background.

    If a pull fails, the kubelet or kubeadm retries and reports the error.
    """
    if "containerd" not in spec or host.read(PERMIT_PATH) == record.authority:
        return  # The first control plane does not wait to join, so pulling early would save no time.
    for name, image in _images(spec).items():
        host.attempt(
            "systemd-run",
            "--quiet",
            "--collect",
            "--no-block",
            f"--unit=gpucluster-pull-{name}",
            "--property=RuntimeMaxSec=900",
            "--property=StandardOutput=null",
            *(f"--setenv={variable}" for variable in host.proxy),
            "--",
            *_PULL,
            image,
            env=host.proxy,
        )


def pull_for_an_upgrade(host: Host, spec: HostSpec, request: MemberRequest) -> None:
    """Stops at the first failure, so that a registry that is down costs one wait."""
    if "containerd" not in spec:
        return
    present = host.attempt(*CTR, "images", "list", "--quiet").stdout.split()
    of_kubeadm = _named_by_kubeadm(host, spec, request) if "kubeadm" in request else []
    for image in dict.fromkeys([*_images(spec).values(), *of_kubeadm]):
        if image in present:
            continue
        if host.attempt(*_PULL, image, timeout=_LONGEST_PULL, env=host.proxy).returncode:
            return


def _named_by_kubeadm(host: Host, spec: HostSpec, request: MemberRequest) -> list[str]:
    """Only the new kubeadm knows its etcd and CoreDNS. It is taken from its package, and not installed."""
    program = "kubeadm"
    try:
        if "repository" in spec["kubernetes"]:
            pattern = f"kubeadm_{spec['kubernetes']['version']}-*.deb"
            if not (package := max(host.path(_DOWNLOADS).glob(pattern), default=None)):
                return []
            host.run("dpkg-deb", "--extract", str(package), _UNPACKED)
            program = f"{_UNPACKED}/usr/bin/kubeadm"
        return kubeadm.run(host, [request["kubeadm"]], "config", "images", "list", program=program).split()
    except (Refusal, OSError):  # The upgrade then pulls them itself.
        return []
    finally:
        host.remove(_UNPACKED)


def _images(spec: HostSpec) -> dict[str, str]:
    pause, version = spec["containerd"]["pauseImage"], spec["kubernetes"]["version"]
    names = ["kube-proxy", *(_CONTROL_PLANE if spec["node"]["role"] == "control-plane" else ())]
    return {"pause": pause} | {name: f"{pause.rpartition('/')[0]}/{name}:v{version}" for name in names}
