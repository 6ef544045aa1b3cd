"""Every pin, and which versions work together."""

from dataclasses import dataclass

KUBERNETES_PATCHES = {"1.34": "1.34.11", "1.35": "1.35.10", "1.36": "1.36.5", "1.37": "1.37.3"}
DEFAULT_KUBERNETES = KUBERNETES_PATCHES["1.36"]
KUBERNETES_APT = "https://pkgs.k8s.io/core:/stable:/v{minor}/deb/"

NVIDIA_TOOLKIT = "1.20.0-1"
NVIDIA_TOOLKIT_APT = "https://nvidia.github.io/libnvidia-container/stable/deb/$(ARCH)/"
NVIDIA_TOOLKIT_KEY = "https://nvidia.github.io/libnvidia-container/gpgkey"

OPERATOR_DRIVER = "595.91.07"
HAMI_CERTGEN = "v1.1.1"
BUSYBOX_IMAGE = "docker.io/library/busybox:1.37.0"


@dataclass(frozen=True)
class Pin:
    """An add-on's version and source. `name` is its chart's, or its image's."""

    name: str
    version: str
    source: str


ADDONS = {
    "flannel": Pin("flannel", "v0.28.9", "https://flannel-io.github.io/flannel/"),
    "localPath": Pin(
        "local-path-provisioner",
        "0.0.37",
        "oci://ghcr.io/rancher/local-path-provisioner/charts/local-path-provisioner",
    ),
    "gpuOperator": Pin("gpu-operator", "v26.7.0", "https://helm.ngc.nvidia.com/nvidia"),
    "hami": Pin("hami", "2.10.0", "https://project-hami.github.io/HAMi/"),
    "kubevirt": Pin(
        "kubevirt",
        "v1.9.0",
        "https://github.com/kubevirt/kubevirt/releases/download/{version}/kubevirt-operator.yaml",
    ),
    "cdi": Pin(
        "cdi",
        "v1.66.0",
        "https://github.com/kubevirt/containerized-data-importer/releases/download/{version}/cdi-operator.yaml",
    ),
    "kubevirtGpuPlugin": Pin(
        "kubevirt-gpu-device-plugin", "v1.6.0", "nvcr.io/nvidia/kubevirt-gpu-device-plugin"
    ),
    "devicePlugin": Pin("k8s-device-plugin", "v0.20.0", "nvcr.io/nvidia/k8s-device-plugin"),
    "rdmaPlugin": Pin("k8s-rdma-shared-dev-plugin", "v1.5.3", "ghcr.io/mellanox/k8s-rdma-shared-dev-plugin"),
}


def minor_of(version: str) -> str:
    return ".".join(version.removeprefix("v").split(".")[:2])
