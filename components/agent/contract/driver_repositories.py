"""NVIDIA's own repositories of the driver, and the word that stands for them in a request.

Written out, they would be a sixth of what a GPU node adds to Pulumi's state. A host works with the full
table, because it keeps a digest of each section.
"""

from collections.abc import Mapping
from typing import Any, cast

from .host_spec import HostSpec
from .sections import Repositories
from .systems import RELEASES

_URL = "https://developer.download.nvidia.com/compute/cuda/repos/{release}/{arch}/"
_KEYS, _OTHERS_KEY = {"debian-13": "8793F200.pub", "ubuntu-26.04": "60DF8A40.pub"}, "3bf863cc.pub"
_SECTIONS = ("nvidiaDriver", "nvidiaFabric")
_WORD = "NVIDIA's"


def of_nvidia() -> Repositories:
    urls = {name: _URL.replace("{release}", name.replace("-", "").replace(".", "")) for name in RELEASES}
    return {name: {"url": url, "keyUrl": url + _KEYS.get(name, _OTHERS_KEY)} for name, url in urls.items()}


def shortened(spec: HostSpec) -> dict[str, Any]:
    return _replaced(spec, of_nvidia(), _WORD)


def in_full(request: Mapping[str, Any]) -> HostSpec:
    return cast(HostSpec, _replaced(request, _WORD, of_nvidia()))


def _replaced(spec: Mapping[str, Any], old: object, new: object) -> dict[str, Any]:
    found = (name for name in _SECTIONS if spec.get(name, {}).get("repositories") == old)
    return {**spec, **{name: spec[name] | {"repositories": new} for name in found}}
