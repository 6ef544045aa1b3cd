"""Where downloads come from."""

from base64 import b64encode
from typing import Annotated

from pydantic import AfterValidator, SecretStr, field_validator

from .base import Section
from .types import DownloadUrl, Host, HttpUrl, Line, PemBundle, RegistryHost, matching

NoProxyEntry = Annotated[
    str,
    matching(
        r"\*|(\*?\.)?[A-Za-z0-9_:][A-Za-z0-9_.:-]{0,252}(/[0-9]{1,3})?",
        "a name, an address or a range",
        "Write each on its own, such as [.example.com, 192.0.2.0/24].",
    ),
]
Fingerprint = Annotated[
    str,
    AfterValidator(lambda text: "".join(text.split()).upper().removeprefix("0X")),
    matching(
        r"[0-9A-F]{40}|[0-9A-F]{64}",
        "a key's whole fingerprint",
        "Copy the line under `pub` from `gpg --show-keys Release.key`.",
    ),
]


class AptRepository(Section):
    url: DownloadUrl
    """The URL of a flat apt repository. `{minor}` stands for the Kubernetes minor version."""
    key_url: DownloadUrl | None = None
    """The URL of the repository's signing key. Default: `Release.key` under `url`."""
    fingerprints: list[Fingerprint] = []
    """The fingerprints of the keys that the key file may contain. Required over plain HTTP. Default: each
    host trusts the keys that it downloaded first."""


class Apt(Section):
    kubernetes: AptRepository | None = None
    """Replaces Kubernetes' own repository."""
    nvidia_toolkit: AptRepository | None = None
    """Replaces the NVIDIA Container Toolkit's repository."""
    nvidia_driver: AptRepository | None = None
    """Replaces NVIDIA's driver repository for Debian."""
    criu: AptRepository | None = None
    """Replaces the CRIU project's repository."""


class Registry(Section):
    """Either a mirror of a registry, or the settings for reaching a registry on your own network."""

    mirror: HttpUrl | None = None
    """The URL of a mirror to use in place of this registry. The other keys then apply to the mirror."""
    plain_http: bool = False
    """Whether the registry uses plain HTTP, without TLS."""
    ca_bundle: PemBundle | None = None
    """The CA certificates, as PEM, that verify the registry."""
    username: Line | None = None
    """A user name for HTTP basic authentication. Every node then uses this login for
    every pull from the registry."""
    password: SecretStr | None = None
    """The user's password, as a secret."""
    token_host: Host | None = None
    """The host that exchanges the login for a token, if that is not the registry's own host."""

    @property
    def authorization(self) -> str | None:
        if not self.password:
            return None
        return "Basic " + b64encode(f"{self.username}:{self.password.get_secret_value()}".encode()).decode()

    def url(self, name: str) -> str:
        host = "registry-1.docker.io" if name == "docker.io" else name
        return self.mirror or f"{'http' if self.plain_http else 'https'}://{host}"


class Proxy(Section):
    url: HttpUrl
    """The HTTP proxy for apt, downloads, charts, containerd, driver containers, disk imports and guests."""
    for_charts: bool = True
    """Whether charts are downloaded through the proxy. Set this to false if the machine that runs Pulumi is
    outside the site and cannot reach the proxy."""
    no_proxy: list[NoProxyEntry] = []
    """Names, addresses and ranges to reach without the proxy. gpucluster adds each host's own address, the
    API's address, and the cluster's ranges and names."""

    @field_validator("no_proxy", mode="before")
    @classmethod
    def _split_at_commas(cls, given: object) -> object:
        """Splits a single entry at its commas, because people paste the value of NO_PROXY."""
        if isinstance(given, list) and len(given) == 1 and isinstance(given[0], str):
            return given[0].replace(",", " ").split()
        return given


class Site(Section):
    apt: Apt = Apt()
    """The site's own apt repositories."""
    cuda_checkpoint: DownloadUrl | None = None
    """The URL of a copy of the pinned cuda-checkpoint program. The copy's checksum is verified."""
    registries: dict[RegistryHost, Registry] = {}
    """Mirrors, certificates and logins for image registries, by the registry's host, such
    as `registry.k8s.io`."""
    proxy: Proxy | None = None
    """The HTTP proxy through which the site reaches the internet."""
    ca_bundle: PemBundle | None = None
    """CA certificates, as PEM, to trust in addition to the system's. They apply to the
    same downloads as `proxy.url`."""
    bundle: Line | None = None
    """A folder that `gpucluster bundle` has filled. Charts and manifests then come only from this folder."""
