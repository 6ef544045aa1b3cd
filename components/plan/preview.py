"""The steps of `pulumi preview --json --show-sames`."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

# In a preview too, the engine serialises the whole state after each step, only to throw the result away.
QUICK_PREVIEW = {"PULUMI_SKIP_CHECKPOINTS": "true"}
_UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
_OPERATIONS = {
    **dict.fromkeys(("replace", "create-replacement", "delete-replaced"), "replace"),
    **{name: name for name in ("same", "create", "update", "delete")},
}
_LONGEST_VALUE, _CONTEXT = 80, 20
ABSENT = object()


@dataclass(frozen=True)
class Step:
    name: str
    type: str
    operation: str
    old: Mapping[str, Any]
    new: Mapping[str, Any]

    @property
    def inputs(self) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
        return self.old.get("inputs") or {}, self.new.get("inputs") or {}

    @property
    def requests(self) -> tuple[Any, Any]:
        """The JSON that a command got on stdin, and the JSON that it will get.

        A side is empty if it is secret or absent.
        """
        old, new = (str(inputs.get("stdin")) for inputs in self.inputs)
        return json.loads(old) if old.startswith("{") else {}, json.loads(new) if new.startswith("{") else {}


def steps_of(preview: Mapping[str, Any]) -> list[Step]:
    """One step for each resource. Pulumi reports a replacement as three steps, which are merged here."""
    steps: dict[str, Step] = {}
    for step in preview.get("steps") or ():
        if operation := _OPERATIONS.get(step["op"]):
            _, _, types, name = step["urn"].split("::", 3)
            old, new = step.get("oldState") or {}, step.get("newState") or {}
            steps.setdefault(step["urn"], Step(name, types.rpartition("$")[2], operation, old, new))
    return list(steps.values())


def differences(old: Any, new: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    """The leaves that differ. A list is a leaf."""
    sides: list[Any] = [{} if side is ABSENT else side for side in (old, new)]
    if all(isinstance(side, Mapping) for side in sides) and any(sides):
        for key in sorted({*sides[0], *sides[1]}):
            yield from differences(sides[0].get(key, ABSENT), sides[1].get(key, ABSENT), (*path, key))
    elif old != new:
        yield path, old, new


def described(old: Any, new: Any, *path: str) -> list[str]:
    return [f"{'.'.join(key)}: {' -> '.join(_shortened(a, b))}" for key, a, b in differences(old, new, path)]


def _shortened(old: Any, new: Any) -> Iterator[str]:
    """Long values are shown from just before their first difference."""
    texts = [_value(old), _value(new)]
    same = next((n for n, (a, b) in enumerate(zip(*texts, strict=False)) if a != b), min(map(len, texts)))
    start = (
        same - _CONTEXT if same > _LONGEST_VALUE - _CONTEXT and max(map(len, texts)) > _LONGEST_VALUE else 0
    )
    for text in texts:
        end = start + _LONGEST_VALUE
        yield f"{'...' if start else ''}{text[start:end]}{'...' if text[end:] else ''}"


def _value(value: Any) -> str:
    if value is ABSENT or value == _UNKNOWN:
        return "unset" if value is ABSENT else "not known yet"
    return (
        value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False, sort_keys=True)
    )
