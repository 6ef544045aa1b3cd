"""A simulated nvidia-ctk. It lacks `runtime configure`, as containerd's file has one owner."""

import re
import sys
from pathlib import Path

from .nvml import NvmlError, find_gpus

CONFIG = "etc/nvidia-container-runtime/config.toml"
ROOT_SETTING = "nvidia-container-cli.root="


def driver_root(root: Path = Path("/")) -> str:
    text = (root / CONFIG).read_text() if (root / CONFIG).exists() else ""
    setting = re.search(r'^\s*root\s*=\s*"(.*)"', text, re.MULTILINE)
    return setting[1] if setting else "/"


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
        case ["config", "--in-place", "--set", setting] if setting.startswith(ROOT_SETTING):
            config = Path("/", CONFIG)
            config.parent.mkdir(exist_ok=True)
            config.write_text(f'[nvidia-container-cli]\nroot = "{setting.removeprefix(ROOT_SETTING)}"\n')
        case arguments:
            sys.exit(f"The simulated nvidia-ctk does not know `{' '.join(arguments)}`.")
