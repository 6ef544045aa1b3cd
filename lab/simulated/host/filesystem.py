"""Serves the simulated kernel's files through FUSE. Its state lasts until the host reboots."""

import errno
import json
import stat
import sys
from collections import defaultdict
from importlib import import_module
from pathlib import Path
from typing import Any

from .devices import Device
from .kernel import Kernel, refusal
from .tree import CONTROL, WRITABLE, Symlink, tree, write


class KernelFiles:
    """The operations that fusepy calls, by name."""

    use_ns = True

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._refresh()

    def __call__(self, operation: str, path: str, *arguments: Any) -> Any:
        return getattr(self, operation)(path.strip("/"), *arguments)

    def _refresh(self) -> None:
        self._files = tree(self._kernel) | {CONTROL: ""}
        self._children: dict[str, set[str]] = defaultdict(set)
        for path in self._files:
            while path:
                path, _, name = path.rpartition("/")
                self._children[path].add(name)

    def getattr(self, path: str, _handle: int | None = None) -> dict[str, int]:
        if path not in self._files and path not in self._children:
            raise refusal(errno.ENOENT)
        content = self._files.get(path)
        if content is None:
            return {"st_mode": stat.S_IFDIR | 0o755, "st_nlink": 1}
        if isinstance(content, Symlink):
            return {"st_mode": stat.S_IFLNK | 0o777, "st_nlink": 1, "st_size": len(content.target)}
        mode = 0o644 if Path(path).name in WRITABLE else 0o444
        return {"st_mode": stat.S_IFREG | mode, "st_nlink": 1, "st_size": 4096}

    def readdir(self, path: str, _handle: int) -> list[str]:
        return [".", "..", *sorted(self._children.get(path, ()))]

    def readlink(self, path: str) -> str:
        link = self._files.get(path)
        if not isinstance(link, Symlink):
            raise refusal(errno.EINVAL)
        return link.target

    def read(self, path: str, size: int, offset: int, _handle: int) -> bytes:
        text = self._files.get(path)
        if not isinstance(text, str):
            raise refusal(errno.ENODEV)
        return text.encode(errors="surrogateescape")[offset : offset + size]

    def truncate(self, path: str, _length: int, _handle: int | None = None) -> None:
        if Path(path).name not in WRITABLE:
            raise refusal(errno.EACCES)

    def create(self, _path: str, *_arguments: Any) -> int:
        raise refusal(errno.EACCES)

    def write(self, path: str, data: bytes, _offset: int, _handle: int) -> int:
        self.truncate(path, 0)
        try:
            write(self._kernel, path, data.decode(errors="replace"))
        finally:
            self._refresh()
        return len(data)


def main() -> None:
    listing, mount_point = sys.argv[1:]
    devices = map(Device.listed, json.loads(Path(listing).read_text()))
    kernel = Kernel(devices, machine_id=Path("/etc/machine-id").read_text())
    uncached = {"direct_io": True, "attr_timeout": 0, "entry_timeout": 0}
    shared = {"allow_other": True, "default_permissions": True}
    fuse = import_module("fusepy")
    fuse.FUSE(KernelFiles(kernel), mount_point, nothreads=True, fsname="simulated", **uncached, **shared)
