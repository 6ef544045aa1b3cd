"""Where downloads come from."""

from .base import Section
from .types import DownloadUrl


class AptRepository(Section):
    url: str
    """A flat repository. `{minor}` stands for Kubernetes' minor version."""
    key_url: str | None = None
    """Its signing key. Default: `Release.key` under the URL."""


class Apt(Section):
    kubernetes: AptRepository | None = None
    """In place of Kubernetes' own repository."""
    nvidia_toolkit: AptRepository | None = None
    """In place of the NVIDIA Container Toolkit's repository."""
    nvidia_driver: AptRepository | None = None
    """In place of NVIDIA's driver repository for Debian."""
    criu: AptRepository | None = None
    """In place of the CRIU project's repository."""


class Registry(Section):
    mirror: str
    """The URL that is asked in place of this registry."""


class Proxy(Section):
    url: str
    """The HTTP proxy for apt, the hosts' downloads and containerd."""
    no_proxy: list[str] = []
    """Added to the nodes' addresses, the cluster's ranges and its names."""


class Site(Section):
    apt: Apt = Apt()
    """The site's own apt repositories."""
    cuda_checkpoint: DownloadUrl | None = None
    """A copy of the pinned cuda-checkpoint program. Its checksum is checked."""
    registries: dict[str, Registry] = {}
    """By the registry's host, such as `registry.k8s.io`."""
    proxy: Proxy | None = None
    """The way out for hosts."""
    ca_bundle: str | None = None
    """PEM certificates that hosts trust besides the system's."""
