"""Queues, in which a team's GPU work waits for its share and borrows idle GPUs."""

from contextlib import suppress
from typing import Annotated, Any, ClassVar

from pydantic import Field, TypeAdapter, ValidationError, model_validator

from ..problems import Invalid
from .base import Section
from .types import LabelKey, Name

Amount = Annotated[int, Field(ge=0, le=1 << 40)]


class Queue(Section):
    """`queue: true` is short for a queue that may borrow whatever is idle in the team's pools."""

    short_form: ClassVar[type | None] = bool

    enabled: bool = True
    """Whether the team has a queue."""
    borrow: dict[Name, Amount] | None = None
    """The most GPUs that the team's jobs may borrow beyond its share, by pool name and in the unit of
    `quota.gpus`. The team borrows nothing in a pool that is not listed. Default: no limit."""

    @model_validator(mode="before")
    @classmethod
    def _from_yes_or_no(cls, given: Any) -> Any:
        if not isinstance(given, str | int):
            return given
        with suppress(ValidationError):
            return {"enabled": TypeAdapter(bool).validate_python(given)}
        raise Invalid(
            "this is neither true, false nor a map.", "Write `queue: true`, or `queue: {borrow: ...}`."
        )


class Queues(Section):
    topology: list[LabelKey] = []
    """Node labels that say which nodes are close to each other, the widest first, such as a switch and then
    a rack. The pods of a job are placed as close together as they fit."""
