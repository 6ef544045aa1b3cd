"""What is wrong with a stack file."""

from dataclasses import dataclass

KeyPath = tuple[str | int, ...]


@dataclass(frozen=True)
class Problem:
    """A finding at a key, spelt as in the file: `("pools", "h100", "gpu", "count")`."""

    path: KeyPath
    found: str
    fix: str
    warning: bool = False
