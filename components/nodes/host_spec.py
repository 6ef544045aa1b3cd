"""What a host must look like before it joins: the request of `<node>-prepare`."""

from collections.abc import Mapping
from typing import Any

from ..agent.api import API_NAME
from ..agent.record import digest
from ..config.containers import override
from ..config.inventory import Node
from ..config.modes import MODES
from ..config.stack import Stack
from ..config.versions import KUBERNETES_APT, PAUSE_TAGS, minor_of
from ..kube.merge import deep_merge


def host_spec(stack: Stack, cluster: str, node: Node, gpu_sections: Mapping[str, Any]) -> dict[str, Any]:
    kubernetes = stack.kubernetes
    spec = {
        "cluster": cluster,
        "node": {
            "name": node.name,
            "address": node.address,
            "role": node.role,
            "generation": node.generation,
            "mayReboot": stack.maintenance.reboot,
        },
        "fixed": _fixed(stack, node),
        "preflight": {
            "podCidr": kubernetes.pod_cidr,
            "serviceCidr": kubernetes.service_cidr,
            "cgroupV2": minor_of(kubernetes.version) != "1.34"
            and kubernetes.patches.kubelet.get("failCgroupV1") is not False,
        },
        "site": _site(stack, node),
        "swap": {},
        "kernel": {
            "modules": ["overlay", "br_netfilter"],
            "sysctls": {
                "net.ipv4.ip_forward": "1",
                "net.bridge.bridge-nf-call-iptables": "1",
                "net.bridge.bridge-nf-call-ip6tables": "1",
            },
        },
        **gpu_sections,
        "containerd": _containerd(stack, node),
        "kubernetes": _packages(stack),
        "kubelet": {
            "address": node.address,
            "configuration": deep_merge(
                kubernetes.patches.kubelet, node.pool.kubelet.model_dump(by_alias=True, exclude_defaults=True)
            ),
        },
        "api": {"address": api_address(stack)},
    }
    if kubernetes.api_address and node.role == "control-plane":
        peers = [other.address for other in stack.control_planes if other.name != node.name]
        spec["keepalived"] = {"address": kubernetes.api_address, "peers": peers}
    return spec


def api_address(stack: Stack) -> str:
    return stack.kubernetes.api_address or stack.control_planes[0].address


def cluster_domain(stack: Stack) -> str:
    return str(stack.kubernetes.patches.cluster.get("networking", {}).get("dnsDomain", "cluster.local"))


def _fixed(stack: Stack, node: Node) -> dict[str, str]:
    fixed = {
        "kubernetes.version": stack.kubernetes.version,
        "kubernetes.podCidr": stack.kubernetes.pod_cidr,
        "kubernetes.serviceCidr": stack.kubernetes.service_cidr,
        "kubernetes.patches.cluster.networking.dnsDomain": cluster_domain(stack),
        # Nodes that restart would take the new one, and lose the others.
        "addons.flannel.values.flannel.backend": str(override(stack, "flannel", "flannel.backend", "vxlan")),
        "role": node.role,
    }
    if node.role == "control-plane":
        fixed["address"] = node.address  # It is in etcd's member list and in certificates.
    if node.mode:
        fixed["gpu.mode"] = node.mode
    if node.mode == "mig" and node.pool.gpu:
        fixed["gpu.profile"] = node.pool.gpu.profile or ""  # Slices would be cut anew under their pods.
    return fixed


def _site(stack: Stack, node: Node) -> dict[str, Any]:
    site: dict[str, Any] = {}
    if stack.site.ca_bundle:
        site["caBundle"] = stack.site.ca_bundle
    if stack.site.proxy:
        site["proxy"] = proxy_variables(stack, node)
    return site


def proxy_variables(stack: Stack, node: Node) -> dict[str, str]:
    """Other workers are left out: nothing here calls them, and a new one would restart every containerd."""
    if not stack.site.proxy:
        return {}
    direct = [
        *("localhost", "127.0.0.1", node.address, api_address(stack), API_NAME),
        *(stack.kubernetes.pod_cidr, stack.kubernetes.service_cidr, ".svc", f".{cluster_domain(stack)}"),
        *stack.site.proxy.no_proxy,
    ]
    url = stack.site.proxy.url
    variables = {"http_proxy": url, "https_proxy": url, "no_proxy": ",".join(dict.fromkeys(direct))}
    return variables | {name.upper(): value for name, value in variables.items()}


def _containerd(stack: Stack, node: Node) -> dict[str, Any]:
    repository = stack.kubernetes.patches.cluster.get("imageRepository", "registry.k8s.io")
    section = {
        "pauseImage": f"{repository}/pause:{PAUSE_TAGS[minor_of(stack.kubernetes.version)]}",
        "nvidiaRuntime": node.mode is not None and MODES[node.mode].workloads == "containers",
        "mirrors": {name: registry.mirror for name, registry in sorted(stack.site.registries.items())},
        "environment": proxy_variables(stack, node),
        "settings": stack.containerd.settings,
    }
    if stack.site.ca_bundle:
        section["trust"] = digest(stack.site.ca_bundle)
    return section | ({"package": stack.containerd.package} if stack.containerd.install == "apt" else {})


def _packages(stack: Stack) -> dict[str, Any]:
    section: dict[str, Any] = {"version": stack.kubernetes.version}
    if stack.kubernetes.install == "apt":
        own, minor = stack.site.apt.kubernetes, minor_of(stack.kubernetes.version)
        url = (own.url if own else KUBERNETES_APT).rstrip("/") + "/"
        key_url = own.key_url if own and own.key_url else f"{url}Release.key"
        section["repository"] = {
            "url": url.replace("{minor}", minor),
            "keyUrl": key_url.replace("{minor}", minor),
        }
    return section
