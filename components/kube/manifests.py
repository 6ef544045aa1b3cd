"""An operator's release manifest, installed as a Helm release.

Pulumi's own YAML component shows nothing at a first preview and needs the API for every later one.
"""

import copy
import hashlib
import http.client
import json
import os
import urllib.request
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pulumi
import yaml

from ..config.versions import Pin
from .addon import Chart

WORK_FOLDER = Path(".gpucluster")
"""Relative, as a chart's path is kept in state and must be the same on every machine."""
MAX_BYTES = 4 << 20
"""Helm loads no chart file above 5 MiB."""
_TIMEOUT_SECONDS = 60
_VERSION_VARIABLES = ("KUBEVIRT_VERSION", "OPERATOR_VERSION")


class ManifestError(pulumi.RunError):
    """Pulumi shows a RunError without a traceback."""


@dataclass(frozen=True)
class Manifest:
    name: str
    namespace: str
    namespace_labels: dict[str, str]
    objects: list[dict[str, Any]]
    """All but the Namespace."""


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Kubernetes reads dates and a bare `=` as text."""


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_yaml_str)


def read_operator(key: str, pin: Pin, namespace: str) -> Manifest:
    """The manifest of `addons.<key>`. A URL is downloaded once."""
    is_url = pin.source.startswith(("https://", "http://"))
    kept = WORK_FOLDER / "downloads" / f"{pin.name}-{_digest(pin.source + pin.version)}.yaml"
    try:
        fresh = is_url and not kept.exists()
        content = _download(pin.source) if fresh else _read(kept if is_url else Path(pin.source))
        manifest = _parse(content, pin, namespace)
    except (OSError, ValueError, http.client.HTTPException, yaml.YAMLError) as error:
        raise ManifestError(
            f"addons.{key}.source: cannot use {_without_credentials(pin.source)}: "
            f"{' '.join(str(error).split())[:300]}.\n"
            f"Set it to the URL or the path of {pin.name}-operator.yaml {pin.version}, "
            "which the machine that runs Pulumi must be able to read."
        ) from None
    if fresh:
        _write(kept, content)
    return manifest


def manifest_chart(manifest: Manifest, tolerations: Sequence[dict[str, str]]) -> Chart:
    """Write a chart that holds the manifest. Its path changes with its content, which Pulumi cannot see."""
    objects = [_adapted(item, tolerations) for item in manifest.objects]
    # JSON is YAML, and its text does not depend on a library's version.
    text = "\n---\n".join(
        json.dumps(item, sort_keys=True, ensure_ascii=False, separators=(",", ":")) for item in objects
    )
    name = f"{manifest.name}-operator"
    version = f"1.0.0+{_digest(text)}"
    folder = WORK_FOLDER / "charts" / f"{name}-{_digest(text)}"
    # As a file, its text is not read as a template. Outside `crds/`, its CRDs follow upgrades.
    _write(folder / "manifest.yaml", text.encode())
    _write(folder / "templates" / "manifest.yaml", b'{{ .Files.Get "manifest.yaml" }}\n')
    _write(folder / "Chart.yaml", f"apiVersion: v2\nname: {name}\nversion: {version}\n".encode())
    return Chart(name, manifest.namespace, Pin(name, version, f"./{folder.as_posix()}"), {})


def _adapted(original: dict[str, Any], tolerations: Sequence[dict[str, str]]) -> dict[str, Any]:
    item = copy.deepcopy(original)
    if item["kind"] == "CustomResourceDefinition":
        # Deleting it deletes the operator's resource without asking its webhook, and so every VM or disk.
        annotations = item["metadata"].get("annotations") or {}
        item["metadata"]["annotations"] = annotations | {"helm.sh/resource-policy": "keep"}
    if item["kind"] == "Deployment":
        pod = item["spec"]["template"]["spec"]
        own = pod.get("tolerations") or []
        pod["tolerations"] = [*own, *(toleration for toleration in tolerations if toleration not in own)]
    return item


def _parse(content: bytes, pin: Pin, namespace: str) -> Manifest:
    if len(content) > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
    documents = [document for document in yaml.load_all(content, _Loader) if document is not None]
    try:
        if not all(item["apiVersion"] and item["kind"] and item["metadata"]["name"] for item in documents):
            raise KeyError
        json.dumps(documents, sort_keys=True)  # YAML can say more than JSON, and Kubernetes cannot.
        deployments = [item for item in documents if item["kind"] == "Deployment"]
        namespaces = {item["metadata"].get("namespace") or namespace for item in deployments}
        versions = {version for item in deployments for version in _versions_in(item)}
    except (KeyError, TypeError, AttributeError):
        raise ValueError("it holds something other than Kubernetes objects") from None
    if not deployments:
        raise ValueError("it holds no Deployment, so it is not the operator's manifest")
    if namespaces != {namespace}:
        raise ValueError(f"its operator runs in {', '.join(sorted(namespaces))}, not in {namespace}")
    if versions - {pin.version}:
        raise ValueError(f"it is of version {', '.join(sorted(versions))}, and `version` is {pin.version}")
    ours = [
        item for item in documents if (item["kind"], item["metadata"]["name"]) == ("Namespace", namespace)
    ]
    labels = (ours[0]["metadata"].get("labels") or {}) if ours else {}
    return Manifest(pin.name, namespace, labels, [item for item in documents if item not in ours])


def _versions_in(deployment: dict[str, Any]) -> list[str]:
    containers = deployment["spec"]["template"]["spec"]["containers"]
    variables = [variable for container in containers for variable in container.get("env") or []]
    return [str(item["value"]) for item in variables if item["name"] in _VERSION_VARIABLES]


def _download(url: str) -> bytes:
    if urlsplit(url).username is not None:
        raise ValueError("a login in the URL is not supported")
    with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
        content: bytes = response.read(MAX_BYTES + 1)
        if len(content) <= MAX_BYTES and response.length:
            raise ValueError("the download was cut short")
    return content


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_BYTES + 1)


def _write(path: Path, content: bytes) -> None:
    """Whole or not at all, as a run can be killed and two can share the folder."""
    partial = WORK_FOLDER / f"{os.getpid()}.partial"
    try:
        if not path.exists() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(content)
            partial.replace(path)
    except OSError as error:
        raise ManifestError(
            f"Cannot write {path}: {error.strerror}.\nRun Pulumi in a project folder that you can write to."
        ) from None


def _without_credentials(source: str) -> str:
    scheme, separator, rest = source.partition("://")
    return f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}" if separator else source


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
