"""Writes the option reference and the editors' schema: `python -m components.config.loading.reference`."""

import json
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, SecretStr

from ..model.coercion import is_section, unwrap
from .options import Option, options, section_in
from .schema import stack_file_schema

DOCS = Path(__file__).parents[3] / "docs"

_INTRODUCTION = """\
# Options

This page lists every key of a stack file. Write the top-level keys under `config:`, with the project's name
as a prefix, as in `gpucluster:pools`.
[The stack file](stack-file.md) explains the format, secrets and the checks.

`python -m components.config.loading.reference` generates this page from the model in `components/config/`.
"""
_KINDS = {str: "text", int: "whole number", float: "number", bool: "boolean", SecretStr: "secret"}


def generated_files() -> dict[str, str]:
    return {
        "options.md": "\n".join([_INTRODUCTION, *_sections()]),
        "stack.schema.json": json.dumps(stack_file_schema(), indent=2) + "\n",
    }


def _sections() -> Iterator[str]:
    """A section that appears at several paths gets one table, under the shortest of those paths."""
    groups = [list(group) for _, group in groupby(options(), key=lambda option: option.place)]
    places: dict[type[BaseModel], list[str]] = {}
    for first, *_ in sorted(groups, key=lambda group: len(group[0].place)):
        places.setdefault(first.owner, []).append(first.place)
    for group in groups:
        owner = group[0].owner
        place, *others = places[owner]
        if group[0].place != place:
            continue
        yield f"## `{place}`\n" if place else "## Top level\n"
        if owner.__doc__:
            yield " ".join(owner.__doc__.split()) + "\n"
        if others:
            yield f"The same keys apply at {', '.join(f'`{other}`' for other in others)}.\n"
        yield "| Key | Type | Default | Meaning |\n|---|---|---|---|"
        yield from (_row(option, places) for option in group)
        yield ""


def _row(option: Option, places: dict[type[BaseModel], list[str]]) -> str:
    field, key = option.field, f"`{option.key}`"
    if section := section_in(field.annotation)[0]:
        anchor = "".join(letter for letter in places[section][0].lower() if letter.isalnum())
        key = f"[{key}](#{anchor})"
    meaning = " ".join((field.description or "").split())
    default = "required" if field.is_required() else _default(field.get_default(call_default_factory=True))
    cells = (key, _kind(field.annotation), default, meaning)
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _kind(annotation: Any) -> str:
    core, _ = unwrap(annotation)
    origin, arguments = get_origin(core), get_args(core)
    if origin is Literal:
        return ", ".join(f"`{choice}`" for choice in arguments)
    if origin in (dict, list):
        holder = "map" if origin is dict else "list"
        return holder if arguments[-1] is Any else f"{holder} of {_kind(arguments[-1])}"
    if is_section(core):
        return {None: "section", str: "section or text", bool: "section, true or false"}[core.short_form]
    return _KINDS.get(core) or " or ".join(_kind(member) for member in arguments if member is not type(None))


def _default(value: Any) -> str:
    if value is None or value in ("", {}, []) or isinstance(value, BaseModel):
        return ""
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


if __name__ == "__main__":
    DOCS.mkdir(exist_ok=True)
    for name, text in generated_files().items():
        (DOCS / name).write_text(text, encoding="utf-8")
        print(f"Wrote docs/{name}")
