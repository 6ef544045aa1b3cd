"""A part of the toolchain that is fetched or built once, and then kept in the lab's cache."""

import platform
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..cache import cache_root, cached, fingerprint


@dataclass(frozen=True)
class Recipe:
    name: str
    inputs: tuple[str | Path, ...]
    fill: Callable[[Path], None]

    @property
    def _key(self) -> tuple[str | Path, ...]:
        # A home folder, and with it the cache, can be shared by machines of different kinds.
        return (platform.system(), platform.machine(), *self.inputs)

    def is_ready(self) -> bool:
        folder = cache_root() / f"{self.name}-{fingerprint(self._key)}"
        return folder.is_dir() and folder.with_name(folder.name + ".complete").exists()

    def folder(self) -> Path:
        return cached(self.name, self._key, self.fill).absolute()
