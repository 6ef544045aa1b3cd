"""The JSON schema of a whole stack file, for editors. It knows each key's usual spelling only."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from ..model.stack import Stack
from .options import options
from .settings import DEFAULT_PROJECT


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def stack_file_schema() -> dict[str, Any]:
    model = Stack.model_json_schema(schema_generator=_Generator)
    sections = model["$defs"] | {"Stack": model}
    for owner, key in {(option.owner, option.key) for option in options()}:
        section = sections[owner.__name__]
        entry = section["properties"][key]
        if isinstance(entry.get("default"), dict):
            del entry["default"]
        # `type` alone is widened, as the other keywords of an object do not apply to text or null.
        short_form = getattr(owner, "short_form", None)
        section["type"] = ["object", {None: "null", str: "string", bool: "boolean"}[short_form]]
    keys = {
        prefix + key: entry
        for prefix in (f"{DEFAULT_PROJECT}:", "")
        for key, entry in model["properties"].items()
    }
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A gpucluster stack file",
        "type": "object",
        "required": ["config"],
        "properties": {
            "config": {
                "type": "object",
                "properties": keys,
                "patternProperties": {
                    f"^(?!{DEFAULT_PROJECT}:).+:": {"description": "Another project's key."}
                },
                "additionalProperties": False,
            }
        },
        "$defs": model["$defs"],
    }
    return dict(_as_written(schema))


def _as_written(part: Any) -> Any:
    """In the file, a secret is a map, and a map or a list may be left empty."""
    if isinstance(part, list):
        return [_as_written(item) for item in part]
    if not isinstance(part, dict):
        return part
    if part.get("format") == "password":
        secure = {"type": "object", "properties": {"secure": {"type": "string"}}, "required": ["secure"]}
        return secure | {key: part[key] for key in ("description",) if key in part}
    written = {key: _as_written(item) for key, item in part.items()}
    if written.get("type") in ("object", "array") and "properties" not in written:
        written["type"] = [written["type"], "null"]
    return written
