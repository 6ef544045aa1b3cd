"""QEMU and the disk tools, from the hosts' own Debian release, so that every machine runs the same ones."""

import struct
from pathlib import Path

from ..build import debian
from ..cache import cached
from ..errors import LabError

PACKAGES = ["qemu-system-x86", "e2fsprogs", "grub-common", "grub-pc-bin"]
GPU, GPU_USB = "10de:26b9", "10de:1ad8"
# No option gives an emulated device NVIDIA's ids, so a copy of QEMU has them for those of these two.
DISGUISES = {"1234:1111": GPU, "1b36:000d": GPU_USB}


def tree() -> Path:
    return debian.unpacked("emulated-tools", PACKAGES, dependencies=True)


def command(program: str | Path) -> list[str]:
    """How to start a program of the tree with the tree's own libraries."""
    libraries = tree() / "usr/lib/x86_64-linux-gnu"
    return [str(libraries / "ld-linux-x86-64.so.2"), "--library-path", str(libraries), str(tree() / program)]


def emulator() -> list[str]:
    original = tree() / "usr/bin/qemu-system-x86_64"

    def build(folder: Path) -> None:
        code = original.read_bytes()
        for real, shown in DISGUISES.items():
            if _packed(real) not in code:
                raise LabError(
                    f"{original} does not hold the PCI id {real} as one word, so it cannot be changed."
                )
            code = code.replace(_packed(real), _packed(shown))
        (folder / original.name).write_bytes(code)
        (folder / original.name).chmod(0o755)

    copy = cached("emulated-qemu", [str(original), repr(DISGUISES)], build) / original.name
    firmware = [word for name in ("seabios", "qemu") for word in ("-L", str(tree() / "usr/share" / name))]
    return ["env", f"QEMU_MODULE_DIR={tree()}/usr/lib/x86_64-linux-gnu/qemu", *command(copy), *firmware]


def _packed(pci_id: str) -> bytes:
    return struct.pack("<HH", *(int(half, 16) for half in pci_id.split(":")))
