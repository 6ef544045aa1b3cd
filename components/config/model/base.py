"""The base of every section of the stack file."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, get_origin

from pydantic import BaseModel, ConfigDict, SecretStr, ValidationInfo, model_validator
from pydantic.alias_generators import to_camel

from .coercion import Tidier, fold, given_twice, is_blank, tidier, unwrap

FROM_FILE = "from a stack file"
"""The validation context in which a secret must be a `secure:` value, and not plain text."""


@dataclass(frozen=True)
class UnknownKey:
    """Stands in for the value of a key that the section lacks."""

    known: tuple[str, ...]


class PlainSecret:
    """Stands in for a secret that was written as plain text."""


@dataclass(frozen=True)
class _Key:
    name: str
    tidy: Tidier
    required: bool
    holds: tuple[type, ...]


class Section(BaseModel):
    """Accepts keys and choices in any letter case, trims text, and gives a key without a
    value its default."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        populate_by_name=True,
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
    )

    short_form: ClassVar[type | None] = None
    """Whether the section can also be written as a single value of this type, which the section's own
    validator parses."""

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, given: Any, info: ValidationInfo) -> Any:
        if not isinstance(given, Mapping):
            return given
        keys = _keys_of(cls)
        tidied: dict[Any, Any] = {}
        spelt: dict[str, Any] = {}
        for spelling, value in given.items():
            key = keys.get(fold(spelling))
            if key is None:
                tidied[spelling] = UnknownKey(tuple(known.name for known in keys.values()))
                continue
            if key.name in spelt:
                tidied[key.name] = given_twice(spelt[key.name], spelling)
            elif is_blank(value) or (value in ({}, []) and not isinstance(value, key.holds)):
                # Drop the key, so that it gets its default or is reported as missing. The exception is a
                # required map, which may be empty.
                if key.required and key.tidy(None) == {}:
                    tidied[key.name] = {}
            elif SecretStr in key.holds and info.context == FROM_FILE and not isinstance(value, SecretStr):
                tidied[key.name] = PlainSecret()
            else:
                tidied[key.name] = key.tidy(value)
            spelt[key.name] = spelling
        return tidied


@cache
def _keys_of(section: type[Section]) -> dict[str, _Key]:
    return {
        fold(field.alias or name): _Key(
            field.alias or name,
            tidier(field.annotation, field.metadata),
            field.is_required(),
            _holds(unwrap(field.annotation)[0]),
        )
        for name, field in section.model_fields.items()
    }


def _holds(core: Any) -> tuple[type, ...]:
    return tuple(kind for kind in (list, dict, SecretStr) if kind in (core, get_origin(core)))
