"""How containerd reaches each registry. It reads these files at every pull, so nothing restarts."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from .. import toml
from ..host import SECRETS_DIR, Host
from ..step import Change, Finding, Step
from .containerd_config import HEADER, REGISTRIES_DIR

LOGINS = "registry-logins"
"""The secret that holds the `Authorization` header for each URL."""
_CA = "gpucluster-ca.pem"


class Registries(Step):
    section = "registries"

    def findings(self) -> Iterator[Finding]:
        logins = json.loads(self.host.read(f"{SECRETS_DIR}/{LOGINS}") or "{}")
        for name, registry in self.settings.items():
            url, folder = registry["url"], f"{REGISTRIES_DIR}/{name}"
            entry: dict[str, Any] = {"capabilities": ["pull", "resolve"]}
            if "/v2/" in urlsplit(url).path:
                entry["override_path"] = True  # As for a project of Harbor's.
            if "caBundle" in registry:
                entry["ca"] = f"{folder}/{_CA}"
                yield from self.file(entry["ca"], registry["caBundle"])
            if url in logins:
                entry["header"] = {"Authorization": logins[url]}
            # Where a mirror fails, containerd asks `server`, which by default is the registry itself.
            document = {"server": None if registry["mirror"] else url, "host": {url: entry}}
            yield from self.file(f"{folder}/hosts.toml", HEADER + toml.dumps(document), mode=0o600)
        for name in sorted(set(_written(self.host)) - set(self.settings)):
            yield Change(f"forget the registry {name}", partial(_forget, self.host, name))

    @classmethod
    def undo(cls, host: Host) -> None:
        for name in _written(host):
            _forget(host, name)


def _written(host: Host) -> list[str]:
    files = host.path(REGISTRIES_DIR).glob("*/hosts.toml")
    return [file.parent.name for file in files if file.read_text(errors="replace").startswith(HEADER)]


def _forget(host: Host, name: str) -> None:
    for file in (_CA, "hosts.toml"):
        host.remove(f"{REGISTRIES_DIR}/{name}/{file}")
