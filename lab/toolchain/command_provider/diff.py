"""What changed between two sets of inputs, and what a preview can know about the outputs."""

import json
import re
from collections.abc import Iterator
from typing import Any

from .values import Properties, is_object, is_unknown, same


def detailed_diff(olds: Properties, news: Properties) -> dict[str, str]:
    """Map each changed property path to the name of a `PropertyDiff.Kind`."""
    changes = dict(_changes("", olds, news))
    # Only the list as a whole: a change to one trigger is a replacement by an option that the SDK sets.
    if "triggers" in changes:
        changes["triggers"] += "_REPLACE"
    return changes


def top_level(path: str) -> str:
    return re.split(r"[.\[]", path)[0]


def output_is_unknown(state: Properties, news: Properties) -> bool:
    """Whether the preview of an update hides stdout. As upstream, a newly added input does not."""
    old_inputs = {key: value for key, value in state.items() if key not in ("stdout", "stderr")}
    changed = any(not same(value, news.get(key)) for key, value in old_inputs.items())
    return changed or any(map(is_unknown, news.values()))


def _changes(path: str, old: Any, new: Any) -> Iterator[tuple[str, str]]:
    if isinstance(old, list) and isinstance(new, list):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    elif not (is_object(old) and is_object(new)):
        if not same(old, new):
            yield path, "UPDATE"
        return
    for key in {**old, **new}:
        if key not in old:
            yield _child(path, key), "ADD"
        elif key not in new:
            yield _child(path, key), "DELETE"
        else:
            yield from _changes(_child(path, key), old[key], new[key])


def _child(path: str, key: str | int) -> str:
    if isinstance(key, str) and key.isidentifier():
        return f"{path}.{key}" if path else key
    return f"{path}[{json.dumps(key, ensure_ascii=False)}]"
