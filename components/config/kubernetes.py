"""Kubernetes and its container runtime."""

from typing import Any, Literal

from .base import Section
from .versions import DEFAULT_KUBERNETES


class Patches(Section):
    """Merged over ours, key by key. Lists of named items (`extraArgs`, `extraVolumes`) merge by name."""

    cluster: dict[str, Any] = {}
    """Over kubeadm's ClusterConfiguration."""
    node_registration: dict[str, Any] = {}
    """Over `nodeRegistration` of kubeadm's init and join."""
    kubelet: dict[str, Any] = {}
    """Over the KubeletConfiguration of every node."""
    kube_proxy: dict[str, Any] = {}
    """Over the KubeProxyConfiguration."""


class Kubernetes(Section):
    version: str = DEFAULT_KUBERNETES
    """A full version, or a minor for the patch that this release pins. Always quoted."""
    install: Literal["apt", "preinstalled"] = "apt"
    """`preinstalled` only checks kubelet, kubeadm and kubectl."""
    api_address: str | None = None
    """A free address, held by keepalived. Needed with several control planes."""
    api_names: list[str] = []
    """More names and addresses for the API's certificate."""
    proxy_url: str | None = None
    """The way to the API from behind a bastion, such as `socks5://127.0.0.1:1080`."""
    pod_cidr: str = "10.244.0.0/16"
    """The pods' range. Each node takes a /24."""
    service_cidr: str = "10.96.0.0/12"
    """The Services' range."""
    patches: Patches = Patches()
    """Changes to the configuration of kubeadm, the kubelet and kube-proxy."""


class Containerd(Section):
    install: Literal["apt", "preinstalled"] = "apt"
    """`preinstalled` only checks the program. Its configuration is ours either way."""
    package: str = "containerd"
    """The apt package."""
    settings: dict[str, Any] = {}
    """Merged into the CRI runtime table of `config.toml`."""


class Maintenance(Section):
    max_unavailable: int = 1
    """How many nodes may be drained at once."""
    reboot: bool = True
    """False stops a run that would reboot a host."""
    drain_timeout: str = "30m"
    """How long a drain may take."""
    reboot_timeout: str = "20m"
    """How long a host may take to come back."""


def seconds(duration: str) -> int:
    """The length of a duration such as `30m`."""
    return int(duration[:-1]) * {"s": 1, "m": 60, "h": 3600}[duration[-1]]
