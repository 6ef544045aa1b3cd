"""Simulated driver container: it loads the module, and keeps the libraries under a root of its own."""

import os
import signal
import sys
from pathlib import Path

from ..host.nvml import LIBRARY_VERSION
from ..host.tree import CONTROL, MOUNT
from . import api
from .operands import DEPLOY

HOST = Path("/host")


def main() -> None:
    if (HOST / LIBRARY_VERSION).exists():
        labels = {DEPLOY + "driver": "pre-installed"}
        api.patch(f"{api.NODES}/{os.environ['NODE_NAME']}", {"metadata": {"labels": labels}})
        signal.pause()
    version = os.environ["DRIVER_VERSION"]
    flavour = "proprietary" if os.environ["KERNEL_MODULE_TYPE"] == "proprietary" else "open"
    control = HOST / MOUNT.lstrip("/") / CONTROL
    try:
        for command in ("unload nouveau", "unload nvidia", f"load nvidia {version} {flavour}"):
            control.write_text(command)
    except OSError as error:
        sys.exit(f"simulated driver container: could not insert 'nvidia': {error.strerror}")
    library = HOST / "run/nvidia/driver" / LIBRARY_VERSION
    library.parent.mkdir(parents=True, exist_ok=True)
    library.write_text(f"{version}\n")
    signal.pause()
