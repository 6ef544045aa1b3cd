"""A simulated nvidia-ctk. It lacks `runtime configure`, as containerd's file has one owner."""

import json
import re
import sys
from pathlib import Path
from typing import Any

from .nvml import NvmlError, find_gpus

CONFIG = "etc/nvidia-container-runtime/config.toml"
ACCEPTS_VARIABLE = "accept-nvidia-visible-devices-envvar-when-unprivileged"
ACCEPTS_MOUNTS = "accept-nvidia-visible-devices-as-volume-mounts"
RUNTIMES = "nvidia-container-runtime.runtimes"
DRIVER_ROOT = "nvidia-container-cli.root"
DEFAULTS = {ACCEPTS_VARIABLE: True, ACCEPTS_MOUNTS: False, DRIVER_ROOT: "/", RUNTIMES: ["runc", "crun"]}


def settings(root: Path = Path("/")) -> dict[str, Any]:
    """By their dotted names. Each value that we know is written the same in TOML and in JSON."""
    text = (root / CONFIG).read_text() if (root / CONFIG).exists() else ""
    found: dict[str, Any] = dict(DEFAULTS)
    table = ""
    for header, key, value in re.findall(r"^(?:\[(.+)\]|([\w-]+) = (.+))$", text, re.MULTILINE):
        if header:
            table = f"{header}."
        else:
            found[table + key] = json.loads(value)
    return found


def driver_root(root: Path = Path("/")) -> str:
    return str(settings(root)[DRIVER_ROOT])


def configure(arguments: list[str], root: Path = Path("/")) -> str:
    """`nvidia-ctk config`, which prints the new file unless it is told to write it."""
    values = settings(root)
    for setting in (word for word in arguments if word not in ("--in-place", "--set")):
        name, _, value = setting.partition("=")
        if name not in DEFAULTS:
            sys.exit(f"nvidia-ctk (simulated): invalid --set option {setting}")
        by_type = {bool: value == "true", list: value.split(":"), str: value}
        values[name] = by_type[type(DEFAULTS[name])]
    text = ""
    for name, value in values.items():
        table, _, key = name.rpartition(".")
        text += (f"\n[{table}]\n" if table else "") + f"{key} = {json.dumps(value)}\n"
    if "--in-place" not in arguments:
        return text
    (root / CONFIG).parent.mkdir(parents=True, exist_ok=True)
    (root / CONFIG).write_text(text)
    return ""


def _list_devices() -> None:
    try:
        names = [name for gpu in find_gpus(driver_root=driver_root()) for name in (gpu.index, gpu.uuid)] + [
            "all"
        ]
    except NvmlError:
        names = []
    print(f"Found {len(names)} CDI devices", file=sys.stderr)
    sys.stdout.writelines(f"nvidia.com/gpu={name}\n" for name in names)


def _link_devices() -> None:
    if not Path("/proc/driver/nvidia/version").exists():
        sys.exit("nvidia-ctk (simulated): failed to get the NVIDIA device numbers: no module is loaded")
    link = Path("/dev/char/195:255")
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to("../nvidiactl")


def main() -> None:
    match sys.argv[1:]:
        case ["--version"]:
            print("NVIDIA Container Toolkit CLI version 1.20.0\ncommit: simulated")
        case ["cdi", "list"]:
            _list_devices()
        case ["system", "create-dev-char-symlinks", *_]:
            _link_devices()
        case ["config", *arguments]:
            print(configure(arguments), end="")
        case arguments:
            sys.exit(f"The simulated nvidia-ctk does not know `{' '.join(arguments)}`.")
