"""Installs the Python of `host/` and `pods/` on hosts and in images."""

from pathlib import Path

from ..build.parts import Content

HOME = "/usr/lib/lab"


def sources(*packages: str) -> dict[str, Content]:
    here = Path(__file__).parent
    files = [file for package in packages for file in sorted((here / package).rglob("*.py"))]
    copies: dict[str, Content] = {
        f"{HOME}/simulated/{file.relative_to(here)}": file.read_text() for file in files
    }
    return copies | {f"{HOME}/simulated/__init__.py": '"""Simulated programs."""\n'}


def launcher(module: str, function: str = "main") -> str:
    return (
        f"#!/usr/bin/python3 -u\nimport sys\nsys.path.insert(0, {HOME!r})\n"
        f"from simulated.{module} import {function}\n{function}()\n"
    )


def daemon(module: str, function: str = "main") -> str:
    """A launcher for a container's first process, which gets no default handling of SIGTERM."""
    handler = "import os, signal\nsignal.signal(signal.SIGTERM, lambda *_: os._exit(0))\n"
    return launcher(module, function).replace("\n", f"\n{handler}", 1)


def shell(*lines: str) -> str:
    return "\n".join(["#!/bin/sh", "# Simulated.", "set -e", *lines, ""])
