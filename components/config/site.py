"""Where downloads come from."""

from typing import Annotated

from pydantic import field_validator

from .base import Section
from .marks import Mark
from .types import DownloadUrl, HttpUrl, Line, PemBundle, RegistryHost, matching

NoProxyEntry = Annotated[
    str,
    matching(
        r"\*|(\*?\.)?[A-Za-z0-9_:][A-Za-z0-9_.:-]{0,252}(/[0-9]{1,3})?",
        "a name, an address or a range",
        "Write each on its own, such as [.example.com, 192.0.2.0/24].",
    ),
]


class AptRepository(Section):
    url: DownloadUrl
    """A flat repository. `{minor}` stands for Kubernetes' minor version."""
    key_url: DownloadUrl | None = None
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
    mirror: HttpUrl
    """The URL that is asked in place of this registry."""


class Proxy(Section):
    url: HttpUrl
    """The HTTP proxy for apt, the hosts' downloads and containerd."""
    no_proxy: list[NoProxyEntry] = []
    """Added to the nodes' addresses, the cluster's ranges and its names."""

    @field_validator("no_proxy", mode="before")
    @classmethod
    def _split_at_commas(cls, given: object) -> object:
        """People paste the value of NO_PROXY."""
        if isinstance(given, list) and len(given) == 1 and isinstance(given[0], str):
            return given[0].replace(",", " ").split()
        return given


class Site(Section):
    apt: Apt = Apt()
    """The site's own apt repositories."""
    cuda_checkpoint: DownloadUrl | None = None
    """A copy of the pinned cuda-checkpoint program. Its checksum is checked."""
    registries: dict[RegistryHost, Registry] = {}
    """By the registry's host, such as `registry.k8s.io`."""
    proxy: Proxy | None = None
    """The way out for hosts."""
    ca_bundle: PemBundle | None = None
    """PEM certificates that hosts trust besides the system's."""
    bundle: Annotated[Line | None, Mark.LATER] = None
    """A folder with the stack's charts and manifests, for a site without internet."""
