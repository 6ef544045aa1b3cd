"""Charts and manifests that we fetch ourselves, through the site's proxy and trusting its authorities."""

import hashlib
import http.client
import json
import ssl
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode, urljoin, urlsplit

import yaml

from ..agent.network import skips_proxy
from ..agent.web import NoDowngrade, bearer_challenge, leaves_tls, objection_to_realm
from ..config.proxy import proxy_variables, site_authorities
from ..config.site import Registry
from ..config.stack import Stack
from ..config.versions import Pin

MAX_CHART_BYTES = 20 << 20
_MAX_INDEX_BYTES = 64 << 20
_TIMEOUT_SECONDS = 60
_OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
_CHART_LAYER = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"


class SourceError(Exception):
    """A chart or manifest cannot be had. The text says which, why, and what to do."""


@contextmanager
def explained(key: str, source: str, fix: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, http.client.HTTPException, yaml.YAMLError) as error:
        scheme, separator, rest = source.partition("://")
        shown = f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}" if separator else source
        reason = " ".join(str(error).split())[:300]
        raise SourceError(f"addons.{key}.source: cannot use {shown}: {reason}.\n{fix}") from None


def is_remote(pin: Pin) -> bool:
    return pin.source.startswith(("https://", "http://", "oci://"))


def oci_reference(pin: Pin) -> str:
    reference = pin.source.rstrip("/")
    return reference if reference.rpartition("/")[2] == pin.name else f"{reference}/{pin.name}"


class Downloader:
    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        through = stack.site.proxy and stack.site.proxy.for_charts
        variables = proxy_variables(stack) if through else {}
        self._proxies = {
            name.removesuffix("_proxy"): url for name, url in variables.items() if name.islower()
        }

    def get(self, url: str, limit: int, headers: Mapping[str, str] = {}, has_digest: bool = False) -> bytes:
        """Only what the caller checks against a digest may be redirected from HTTPS to plain HTTP."""
        if urlsplit(url).scheme not in ("https", "http"):
            raise ValueError("it leads to something other than a web address")
        if urlsplit(url).username is not None:
            raise ValueError("a login in the URL is not supported")
        request = urllib.request.Request(url, headers={"User-Agent": "gpucluster"})
        for name, value in headers.items():
            request.add_unredirected_header(name, value)  # A login must not follow a redirect.
        opener = self._opener(urllib.request.HTTPRedirectHandler() if has_digest else NoDowngrade())
        with opener.open(request, timeout=_TIMEOUT_SECONDS) as response:
            content: bytes = response.read(limit + 1)
            if len(content) > limit:
                raise ValueError(f"it is larger than {limit >> 20} MiB")
            if response.length:
                raise ValueError("the download was cut short")
        return content

    def chart(self, pin: Pin) -> bytes:
        """The archive, checked against the digest that its repository gives."""
        try:
            content, digest = (
                self._from_registry(pin) if pin.source.startswith("oci:") else self._from_index(pin)
            )
        except (KeyError, IndexError, TypeError, AttributeError):
            raise ValueError(f"its answer lists no chart {pin.name}") from None
        if digest and hashlib.sha256(content).hexdigest() != digest.removeprefix("sha256:"):
            raise ValueError("the archive does not have the checksum that the repository lists")
        if not content.startswith(b"\x1f\x8b"):
            raise ValueError("the download is not a chart's archive")
        return content

    def _from_index(self, pin: Pin) -> tuple[bytes, str | None]:
        base = pin.source.rstrip("/") + "/"
        loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
        index = yaml.load(self.get(f"{base}index.yaml", _MAX_INDEX_BYTES), loader)
        for entry in index["entries"][pin.name]:
            if entry["version"].removeprefix("v") == pin.version.removeprefix("v"):
                url, digest = urljoin(base, entry["urls"][0]), entry.get("digest")
                if leaves_tls(base, url) and not digest:
                    raise ValueError("it lists the chart without HTTPS and without a checksum")
                return self.get(url, MAX_CHART_BYTES, has_digest=bool(digest)), digest
        raise ValueError(f"it has no version {pin.version} of {pin.name}")

    def _from_registry(self, pin: Pin) -> tuple[bytes, str | None]:
        host, _, repository = oci_reference(pin).removeprefix("oci://").partition("/")
        registry = self._lan_registry(pin) or Registry()
        base = f"{registry.url(host)}/v2/{repository}"
        url = f"{base}/manifests/{pin.version.replace('+', '_')}"
        login: dict[str, str] = {}
        try:
            text = self.get(url, 1 << 20, {"Accept": _OCI_MANIFEST})
        except HTTPError as refusal:
            if refusal.code != 401:
                raise
            login = self._answer(refusal.headers.get("WWW-Authenticate", ""), registry, base)
            text = self.get(url, 1 << 20, {"Accept": _OCI_MANIFEST, **login})
        digests = [
            layer["digest"] for layer in json.loads(text)["layers"] if layer["mediaType"] == _CHART_LAYER
        ]
        return self.get(f"{base}/blobs/{digests[0]}", MAX_CHART_BYTES, login, has_digest=True), digests[0]

    def _answer(self, challenge: str, registry: Registry, url: str) -> dict[str, str]:
        """Public registries, too, want a token first."""
        login = {"Authorization": registry.authorization} if registry.authorization else {}
        fields = bearer_challenge(challenge)
        if not fields:
            return login
        realm = fields.pop("realm")
        if login and (objection := objection_to_realm(url, realm, registry.token_host)):
            raise ValueError(objection)
        granted = json.loads(self.get(f"{realm}?{urlencode(fields)}", 1 << 20, login))
        return {"Authorization": f"Bearer {granted.get('token') or granted['access_token']}"}

    def _lan_registry(self, pin: Pin) -> Registry | None:
        """A mirror is for the hosts, and may be out of this machine's reach."""
        url = urlsplit(pin.source)
        registry = self._stack.site.registries.get(url.netloc) if url.scheme == "oci" else None
        return registry if registry and not registry.mirror else None

    def _opener(self, redirects: urllib.request.HTTPRedirectHandler) -> urllib.request.OpenerDirector:
        trust = ssl.create_default_context()
        # From 3.13 Python refuses authorities without key usages, which many a company's proxy has.
        trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if authorities := site_authorities(self._stack):
            trust.load_verify_locations(cadata=authorities)
        proxy = _SiteProxy(self._proxies) if self._proxies else urllib.request.ProxyHandler()
        return urllib.request.build_opener(proxy, redirects, urllib.request.HTTPSHandler(context=trust))


class _SiteProxy(urllib.request.ProxyHandler):
    """Python's own handler looks for exceptions in the environment alone."""

    def __init__(self, proxies: dict[str, str]) -> None:
        super().__init__({scheme: proxies[scheme] for scheme in ("http", "https")})
        self._direct = proxies["no"]

    def proxy_open(self, req: urllib.request.Request, proxy: str, type: str) -> Any:
        if skips_proxy(req.full_url, self._direct):
            return None
        return super().proxy_open(req, proxy, type)
