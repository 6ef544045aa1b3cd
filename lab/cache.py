"""Build results kept outside the checkout, named by what they were built from."""

import fcntl
import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from shutil import rmtree

from .progress import step


def cache_root() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gpucluster-lab"
    root = Path(os.environ.get("GPUCLUSTER_LAB_CACHE") or default)
    root.mkdir(parents=True, exist_ok=True)
    return root


def fingerprint(inputs: Iterable[str | Path]) -> str:
    """Hash texts, and the contents of files and folders, wherever the checkout lies."""
    digest = hashlib.sha256()
    for item in inputs:
        if isinstance(item, str):
            digest.update(item.encode() + b"\0")
            continue
        for file in sorted(item.rglob("*")) if item.is_dir() else [item]:
            if file.is_file() and "__pycache__" not in file.parts:
                digest.update(str(file.relative_to(item.parent)).encode() + b"\0" + file.read_bytes())
    return digest.hexdigest()[:12]


def cached(name: str, inputs: Iterable[str | Path], build: Callable[[Path], None]) -> Path:
    """Return the folder that `build` filled for these inputs. A build that was cut short is redone."""
    folder = cache_root() / f"{name}-{fingerprint(inputs)}"
    complete = folder.with_name(folder.name + ".complete")
    with folder.with_name(folder.name + ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (complete.exists() and folder.is_dir()):
            complete.unlink(missing_ok=True)
            if folder.exists():
                rmtree(folder)
            folder.mkdir()
            with step(f"building {name}"):
                build(folder)
            complete.touch()
    return folder
