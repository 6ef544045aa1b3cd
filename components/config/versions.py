"""The pinned versions of Kubernetes and the hosts' software. Those of the add-ons are in `add_ons/`."""

KUBERNETES_PATCHES = {
    "1.33": "1.33.13",
    "1.34": "1.34.11",
    "1.35": "1.35.10",
    "1.36": "1.36.5",
    "1.37": "1.37.3",
}
DEFAULT_KUBERNETES = KUBERNETES_PATCHES["1.36"]
PAUSE_TAGS = {"1.33": "3.10", "1.34": "3.10.1", "1.35": "3.10.1", "1.36": "3.10.2", "1.37": "3.10.2"}
# The tags that kubeadm chooses.
KUBEADM_IMAGES = {
    "1.33": {"etcd": "3.5.24-0", "coredns": "v1.12.0"},
    "1.34": {"etcd": "3.6.5-0", "coredns": "v1.12.1"},
    "1.35": {"etcd": "3.6.6-0", "coredns": "v1.13.1"},
    "1.36": {"etcd": "3.6.8-0", "coredns": "v1.14.2"},
    "1.37": {"etcd": "3.7.0-0", "coredns": "v1.14.6"},
}
# Patch releases before the one named choose an older etcd.
EARLIER_ETCD = {"1.33": ("1.33.6", "3.5.21-0"), "1.34": ("1.34.2", "3.6.4-0")}
KUBERNETES_APT = "https://pkgs.k8s.io/core:/stable:/v{minor}/deb/"

# A host takes the first branch that its repository offers. NVIDIA's repository for Debian 13 has no 580.
NVIDIA_BRANCHES = ("580", "595")

CRIU = "4.2"
CRIU_APT = "https://download.opensuse.org/repositories/devel:/tools:/criu/"
CUDA_CHECKPOINT_URL = "https://raw.githubusercontent.com/NVIDIA/cuda-checkpoint/6ec728aff032c18c9fb0794a272d94c6adcce508/bin/x86_64_Linux/cuda-checkpoint"
CUDA_CHECKPOINT_SHA256 = "707fa7f54136824d6c1d6dd724b9b1717610f831033c00d06da474de363a06db"

NVIDIA_TOOLKIT = "1.20.0-1"
# From this version on, the device plugin's CDI files have a mount named `void`. An older toolkit takes that
# for the name of a card, and starts no GPU container.
LATER_DEVICE_PLUGIN, TOOLKIT_FOR_LATER_PLUGIN = "0.20.2", "1.20.2-1"
NVIDIA_TOOLKIT_APT = "https://nvidia.github.io/libnvidia-container/stable/deb/$(ARCH)/"
NVIDIA_TOOLKIT_KEY = "https://nvidia.github.io/libnvidia-container/gpgkey"


# The primary keys of the vendors' repositories. A fingerprint stays the same when the key's expiry is
# extended.
APT_FINGERPRINTS = {
    "docker": ("9DC858229FC7DD38854AE2D88D81803C0EBFCD88",),
    "kubernetes": ("DE15B14486CD377B9E876E1A234654DA9A296436",),
    "nvidia-driver": (
        "02182E60104FCDC26EAE1B8597A5D4CB8793F200",
        "14BAFBC7562AD710CA04E69905FBB6DA60DF8A40",
        "EB693B3035CD5710E231E123A4B469963BF863CC",
    ),
    "nvidia-toolkit": ("C95B321B61E88C1809C4F759DDCAE044F796ECB0",),
}

OPERATOR_DRIVER = "595.91.07"
BUSYBOX_IMAGE = "docker.io/library/busybox:1.37.0"
# NVIDIA's runtime brings nvidia-smi, which needs only glibc.
GPU_PROBE_IMAGE = "docker.io/library/ubuntu:24.04"
NCCL_IMAGE = "nvcr.io/nvidia/pytorch:25.06-py3"
DCGM_IMAGE = "nvcr.io/nvidia/cloud-native/dcgm:4.6.0-1-ubuntu24.04"
