"""A disk for the emulated host on which ZFS, NFS and Open vSwitch can be installed."""

from pathlib import Path
from shutil import copytree, rmtree

from ..build import debian
from ..build.commands import run
from ..build.packages import build_repository
from ..build.trees import write_tree
from ..cache import cached
from . import disk

OFFERED = ["zfsutils-linux", "nfs-kernel-server", "nfs-common", "openvswitch-switch"]
_TO_BUILD = ["linux-headers-amd64", "zfs-dkms"]
_SOURCES = {"/etc/apt/sources.list": "deb [trusted=yes] file:/srv/packages ./\n"}


def server_system() -> disk.InstalledSystem:
    """Like Ubuntu's, its kernel comes with ZFS. An emulated processor would compile that for hours."""
    modules = zfs_modules()

    def extend(root: Path) -> None:
        for kernel in modules.iterdir():
            copytree(kernel, root / "usr/lib/modules" / kernel.name / "updates")
            disk.run_inside(root, f"test -e /boot/vmlinuz-{kernel.name}; depmod {kernel.name}")
        archives = debian.served("server-packages", OFFERED, beside=root)
        copytree(build_repository("server", archives), root / "srv/packages")
        write_tree(root, _SOURCES)

    return disk.installed_system(extend, str(modules), *OFFERED, repr(_SOURCES))


def zfs_modules() -> Path:
    """A folder for the kernel's version, with the modules that Debian's zfs-dkms builds for it."""

    def build(folder: Path) -> None:
        root = folder / "root"
        run("cp", "-a", debian.root_file_system(), root)
        (root / "packages").mkdir()
        debian.download(_TO_BUILD, root / "packages", beside=root)
        disk.run_inside(root, "apt-get install -y --no-install-recommends /packages/*.deb")
        for built in root.glob("usr/lib/modules/*/updates/dkms"):
            copytree(built, folder / built.parents[1].name)
        rmtree(root)

    return cached("zfs-modules", [str(debian.root_file_system()), *_TO_BUILD], build)
