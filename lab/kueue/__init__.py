"""Kueue's real controller, in a small chart of ours."""

import json
import shutil
from pathlib import Path
from typing import Any

from components.config.add_ons.queues import KUEUE

from ..build import go_programs
from ..build.parts import Image

_CHART = Path(__file__).with_name("chart")
_OLDER_SCHEMAS = "kueue-0.17.8"
# With one version nothing is converted, but Kueue does not start until it has put its CA here.
_SERVICE = {"name": "kueue-webhook-service", "namespace": "kueue-system", "path": "/convert"}
_CONVERSION = {
    "strategy": "Webhook",
    "webhook": {"clientConfig": {"service": _SERVICE}, "conversionReviewVersions": ["v1"]},
}


def image() -> Image:
    reference = f"{KUEUE.images['manager']}:v{KUEUE.pin.version}"
    return Image([reference], {"/manager": go_programs.programs("kueue") / "kueue"}, ["/manager"], user=65532)


def chart(folder: Path, upstream: Path) -> Path:
    """`upstream` has Kueue's schemas: some in `crds/` at the pinned version, and all at an older one."""
    shutil.copytree(_CHART, folder)
    (folder / "crds").mkdir()
    for older in sorted((upstream / _OLDER_SCHEMAS).glob("*.json")):
        pinned = upstream / "crds" / older.name
        definition = (
            json.loads(pinned.read_text()) if pinned.exists() else _opened(json.loads(older.read_text()))
        )
        versions = [version for version in definition["spec"]["versions"] if version["name"] == "v1beta2"]
        definition["spec"]["versions"] = versions
        definition["spec"]["conversion"] = _CONVERSION
        (folder / "crds" / older.name).write_text(json.dumps(definition))
    return folder


def _opened(schema: Any) -> Any:
    """An older schema must keep the fields that the controller has gained since."""
    if isinstance(schema, list):
        return list(map(_opened, schema))
    if not isinstance(schema, dict):
        return schema
    is_struct = (
        schema.get("type") == "object" and "properties" in schema and "kind" not in schema["properties"]
    )
    keeps = {"x-kubernetes-preserve-unknown-fields": True} if is_struct else {}
    return {key: _opened(value) for key, value in schema.items()} | keeps
