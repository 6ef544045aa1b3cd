"""The emulated host's disk: the lab's Debian with a kernel and GRUB, made without a loop device."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from shutil import rmtree

from ..build import debian
from ..build.commands import run
from ..build.trees import write_tree
from ..cache import cached
from ..site.install import SSH_USER, make_key
from . import tools

ADDRESS, CLIENT_ADDRESS = "10.204.0.11", "10.204.0.2"
UPLINK_MAC = "02:00:0a:cc:00:0b"
PACKAGES = ["linux-image-amd64", "initramfs-tools", "zstd", "udev", "kmod", "grub2-common"]
SECTOR, FIRST_SECTOR, SECTORS = 512, 2048, 4 << 20
UUID = "0a0cc00b-0000-4000-8000-000000000001"
# Debian's kernel turns Intel's IOMMU on by itself. The first flag stands for a kernel that does not.
KERNEL_LINE = "intel_iommu=off console=ttyS0 quiet mitigations=off"

FILES = {
    "/etc/hostname": "debian\n",
    "/etc/hosts": "127.0.0.1 localhost\n127.0.1.1 debian\n",
    "/etc/resolv.conf": "nameserver 127.0.0.1\n",
    "/etc/fstab": f"UUID={UUID} / ext4 defaults 0 0\n",
    "/etc/default/grub": f'GRUB_TIMEOUT=0\nGRUB_CMDLINE_LINUX_DEFAULT="{KERNEL_LINE}"\n',
    # The usual initramfs, with most drivers, takes minutes to pack on an emulated processor.
    "/etc/initramfs-tools/conf.d/small": "MODULES=list\nRESUME=none\nCOMPRESSLEVEL=1\n",
    "/usr/share/initramfs-tools/modules.d/root": "nvme\next4\ncrc32c_generic\n",
    "/etc/systemd/network/uplink.network": (
        f"[Match]\nMACAddress={UPLINK_MAC}\n[Network]\nAddress={ADDRESS}/24\nLinkLocalAddressing=no\n"
    ),
    f"/etc/sudoers.d/{SSH_USER}": f"{SSH_USER} ALL=(ALL) NOPASSWD: ALL\n",
}
SET_UP = f"""
apt-get install -y --no-install-recommends /packages/*.deb
rm -r /packages
useradd --create-home --shell /bin/bash --password '*' {SSH_USER}
install -D -o {SSH_USER} -m 600 /dev/stdin /home/{SSH_USER}/.ssh/authorized_keys < /client.pub
rm /client.pub
systemd-machine-id-setup
systemctl enable systemd-networkd
systemctl mask apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer fstrim.timer serial-getty@ttyS0
systemctl mask getty-static getty@tty1 ldconfig
"""
FIRST_MENU = f"linux /vmlinuz root=UUID={UUID} ro {KERNEL_LINE}\ninitrd /initrd.img\nboot\n"


@dataclass(frozen=True)
class InstalledSystem:
    image: Path
    private_key: Path
    host_key: str


def installed_system(
    extend: Callable[[Path], None] | None = None,
    *more: str | Path,
    sectors: int = SECTORS,
    more_packages: Sequence[str] = (),
) -> InstalledSystem:
    """`extend` adds to the system's files, and `more` is what that depends on."""
    packages = [*PACKAGES, *more_packages]
    inputs = [str(debian.root_file_system()), str(tools.tree()), *packages, repr(FILES), SET_UP, FIRST_MENU]
    build = partial(_build, packages, extend, sectors)
    folder = cached("emulated-disk", [*inputs, *more, str(sectors)], build)
    return InstalledSystem(folder / "disk.raw", folder / "key", (folder / "host-key").read_text())


def run_inside(root: Path, script: str) -> None:
    # The mount ends with the namespace, so a build that was cut short is safe to delete.
    apart = ("unshare", "--mount", "--net", "--uts", "--pid", "--fork", f"--root={root}", "--mount-proc")
    clean = ("/usr/bin/env", "-i", "PATH=/usr/sbin:/usr/bin", "DEBIAN_FRONTEND=noninteractive")
    run(*apart, *clean, "sh", "-ec", script)


def _build(packages: list[str], extend: Callable[[Path], None] | None, sectors: int, folder: Path) -> None:
    root = folder / "root"
    run("cp", "-a", debian.root_file_system(), root)
    (root / "packages").mkdir()
    debian.download(packages, root / "packages", beside=root)
    write_tree(root, {**FILES, "/client.pub": make_key(folder / "key") + "\n"})
    (folder / "host-key").write_text(make_key(root / "etc/ssh/ssh_host_ed25519_key"))
    run_inside(root, SET_UP)
    if extend:
        extend(root)
    modules = tools.tree() / "usr/lib/grub/i386-pc"
    write_tree(root, {"/boot/grub/grub.cfg": FIRST_MENU, "/boot/grub/i386-pc": modules})
    _write_image(folder / "disk.raw", root, modules, sectors)
    rmtree(root)


def _write_image(image: Path, root: Path, modules: Path, sectors: int) -> None:
    with image.open("wb") as file:
        file.truncate((FIRST_SECTOR + sectors) * SECTOR)
    run(
        *tools.command("usr/sbin/mke2fs"),
        *("-q", "-t", "ext4", "-U", UUID, "-d", root, "-E", f"offset={FIRST_SECTOR * SECTOR}"),
        *(image, f"{sectors * SECTOR // 1024}k"),
        env={"MKE2FS_CONFIG": str(tools.tree() / "etc/mke2fs.conf")},
    )
    core = image.with_name("core.img")
    run(
        *tools.command("usr/bin/grub-mkimage"),
        *("-O", "i386-pc", "-d", modules, "-o", core, "-p", "(hd0,msdos1)/boot/grub"),
        *("biosdisk", "part_msdos", "ext2"),
    )
    bootable, linux = 0x80, 0x83
    partition = struct.pack("<B3xB3xII", bootable, linux, FIRST_SECTOR, sectors)
    with image.open("r+b") as file:
        file.write((modules / "boot.img").read_bytes()[:440].ljust(446, b"\0"))
        file.write(partition.ljust(64, b"\0") + b"\x55\xaa")
        file.write(core.read_bytes())
