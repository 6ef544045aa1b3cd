"""Keys that are checked, but that this release does not act on."""

from collections.abc import Iterator

from pydantic import BaseModel

from ..marks import Mark
from ..problems import KeyPath, Problem
from ..stack import Stack


def check(stack: Stack) -> Iterator[Problem]:
    for path in _set_keys(stack, ()):
        fix = "It is checked, and has no effect on the cluster. Take it out to silence this."
        yield Problem(path, "this release does not act on this key.", fix, warning=True, rests_on=())


def _set_keys(value: object, path: KeyPath) -> Iterator[KeyPath]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _set_keys(item, (*path, key))
    elif isinstance(value, BaseModel):
        for name in value.model_fields_set:
            field, item = type(value).model_fields[name], getattr(value, name)
            if Mark.LATER not in field.metadata:
                yield from _set_keys(item, (*path, field.alias or name))
            elif item != field.default:
                yield (*path, field.alias or name)
