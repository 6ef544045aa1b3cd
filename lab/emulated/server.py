"""Disks for the emulated host, with more packages that it can install."""

from functools import partial
from pathlib import Path
from shutil import copy, copytree, rmtree

from ..build import debian, go_programs
from ..build.commands import run
from ..build.packages import build_repository
from ..build.trees import write_tree
from ..cache import cached
from . import disk

OFFERED = ["zfsutils-linux", "nfs-kernel-server", "nfs-common", "openvswitch-switch"]
_FOR_GUESTS = [
    *("docker.io", "docker-cli", "curl", "ca-certificates", "jq", "fdisk", "e2fsprogs"),
    *("docker-registry", "busybox-static"),
]
_FOR_POLICIES = ["iptables", "nftables"]
_TO_BUILD = ["linux-headers-amd64", "zfs-dkms"]
_SOURCES = {"/etc/apt/sources.list": "deb [trusted=yes] file:/srv/packages ./\n"}


def server_system() -> disk.InstalledSystem:
    """Like Ubuntu's, its kernel comes with ZFS. An emulated processor would compile that for hours."""
    modules = zfs_modules()

    def extend(root: Path) -> None:
        for kernel in modules.iterdir():
            copytree(kernel, root / "usr/lib/modules" / kernel.name / "updates")
            disk.run_inside(root, f"test -e /boot/vmlinuz-{kernel.name}; depmod {kernel.name}")
        _offer("server", OFFERED, root)

    return disk.installed_system(extend, str(modules), *OFFERED, repr(_SOURCES))


def guest_system() -> disk.InstalledSystem:
    """What a job's VM installs, and a registry for it."""
    return disk.installed_system(partial(_offer, "guest", _FOR_GUESTS), *_FOR_GUESTS, repr(_SOURCES))


def policy_system() -> disk.InstalledSystem:
    """With iptables, and with kube-network-policies as /bin/netpol, where its image has it."""
    enforcer = go_programs.programs("network-policies") / "cmd"

    def extend(root: Path) -> None:
        (root / "packages").mkdir()
        debian.download(_FOR_POLICIES, root / "packages", beside=root)
        disk.run_inside(root, "apt-get install -y --no-install-recommends /packages/*.deb; rm -r /packages")
        copy(enforcer, root / "usr/bin/netpol")

    return disk.installed_system(extend, str(enforcer), *_FOR_POLICIES)


def _offer(name: str, packages: list[str], root: Path) -> None:
    archives = debian.served(f"{name}-packages", packages, beside=root)
    copytree(build_repository(name, archives), root / "srv/packages")
    write_tree(root, _SOURCES)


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
