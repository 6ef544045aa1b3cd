"""Descriptions of the images and packages that the site serves."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Link:
    """A symbolic link, in place of a file's content."""

    target: str


Content = Path | str | bytes | Link
"""A file or folder to copy, the text or bytes of a file, or a link."""

Files = Mapping[str, Content]
"""Contents by absolute path. Outside images, a file is executable if it starts with `#!` or is ELF."""


@dataclass(frozen=True)
class Image:
    """A container image. All of its files are executable.

    References are full names with a tag, such as `docker.io/library/busybox:1.37.0`. The `python` base
    has Debian's python3 with grpcio and yaml, busybox, iproute2, iptables, nftables and conntrack.
    """

    references: list[str]
    files: Files = field(default_factory=dict)
    entrypoint: list[str] = field(default_factory=list)
    base: Literal["busybox", "python", "scratch"] = "busybox"
    command: list[str] = field(default_factory=list)
    environment: list[str] = field(default_factory=list)
    user: int = 0


@dataclass(frozen=True)
class Package:
    """A Debian package. `postinst` is a shell script."""

    name: str
    version: str
    files: Files = field(default_factory=dict)
    depends: list[str] = field(default_factory=list)
    postinst: str | None = None
    repository: Literal["distro", "nvidia-toolkit", "kubernetes"] = "distro"
