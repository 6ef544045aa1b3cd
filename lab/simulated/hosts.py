"""The files that give a lab host its made-up hardware."""

import json
from pathlib import Path

from ..build.parts import Content, Link
from .hardware import read_hardware
from .host.tree import MOUNT
from .programs import HOME, launcher, shell, sources

UNITS = "/usr/lib/systemd/system"
HOOKS = f"{HOME}/modprobe.d"
MODULE_FACTS = f"{HOME}/modinfo.d"
SEARCH_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"
MODULES = (
    "vfio",
    "vfio_iommu_type1",
    "vfio_pci",
    "nouveau",
    "mlx5_ib",
    "ib_uverbs",
    "ib_umad",
    "ib_ipoib",
    "rdma_ucm",
)

HARDWARE_UNIT = f"""\
[Unit]
Description=Simulated PCI devices
DefaultDependencies=no
Before=sysinit.target lab-kernel.service

[Service]
Type=forking
ExecStart={HOME}/bin/attach-hardware
"""

COLDPLUG_UNIT = f"""\
[Unit]
Description=Load the drivers of simulated GPUs, as udev would
DefaultDependencies=no
After=lab-hardware.service lab-kernel.service
Before=sysinit.target

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart={HOME}/bin/coldplug
"""

ATTACH = shell(
    f"mkdir -p {MOUNT} /dev/vfio /dev/infiniband",
    "ln -sf /dev/null /dev/kvm",
    f"{HOME}/bin/serve-hardware {HOME}/hardware.json {MOUNT}",
    f"ln -sf {MOUNT}/dev/kmsg /dev/kmsg",
    "for folder in /sys/bus/pci /sys/kernel/iommu_groups /proc/driver /dev/vfio /dev/infiniband; do",
    f'  [ ! -d "$folder" ] || mount --bind "{MOUNT}$folder" "$folder"',
    "done",
)

COLDPLUG = shell(
    f"grep -qs 0x10de {MOUNT}/sys/bus/pci/devices/*/vendor || exit 0",
    "for module in nouveau nvidia; do",
    f'  [ -x "{HOOKS}/$module" ] || continue',
    '  grep -qsE "^\\s*blacklist\\s+$module\\s*$" /etc/modprobe.d/*.conf /usr/lib/modprobe.d/*.conf ||',
    '    modprobe "$module" || true',
    "done",
)

MODINFO = shell(
    "for module; do :; done",
    f'[ -x "{HOOKS}/$module" ] || {{ echo "modinfo: ERROR: Module $module not found." >&2; exit 1; }}',
    f'fields=$(echo "filename: {HOOKS}/$module"; cat "{MODULE_FACTS}/$module" 2> /dev/null || true)',
    'case $1 in -F) field=$2 ;; -n) field=filename ;; *) exec echo "$fields" ;; esac',
    'echo "$fields" | sed -n "s/^$field: //p"',
)

RUNC = shell(
    f"runc=$(PATH={SEARCH_PATH} command -v runc)",
    f'case " $* " in *" create "*) exec {HOME}/bin/create-container "$runc" "$@" ;; esac',
    'exec "$runc" "$@"',
)


def tell_kernel(command: str) -> str:
    """A shell line. Unlike the shell's own echo, /bin/echo names the error of a refused write."""
    return f'/bin/echo "{command}" > {MOUNT}/control'


def module_hooks(module: str, *lines: str) -> dict[str, Content]:
    script = shell(*lines or [tell_kernel(f"$1 {module}")])
    return {f"{HOOKS}/{name}": script for name in (module, module.replace("_", "-"))}


def host_files(hardware: str | Path | None) -> dict[str, Content]:
    files = sources("host") | {
        f"{HOME}/hardware.json": json.dumps(read_hardware(hardware)),
        f"{HOME}/bin/serve-hardware": launcher("host.filesystem"),
        f"{HOME}/bin/attach-hardware": ATTACH,
        f"{HOME}/bin/coldplug": COLDPLUG,
        f"{HOME}/bin/create-container": launcher("host.runtime", "plain"),
        "/usr/local/sbin/modinfo": MODINFO,
        f"{HOME}/runtime/runc": RUNC,
        # The simulated kernel log is a plain file, on which journald could not wait.
        "/usr/lib/systemd/journald.conf.d/simulated-log.conf": "[Journal]\nReadKMsg=no\n",
        f"{UNITS}/containerd.service.d/simulated-pci.conf": (
            f"[Service]\nEnvironment=PATH={HOME}/runtime:{SEARCH_PATH}\n"
        ),
    }
    for name, unit in {"lab-hardware.service": HARDWARE_UNIT, "lab-coldplug.service": COLDPLUG_UNIT}.items():
        files |= {f"{UNITS}/{name}": unit, f"{UNITS}/sysinit.target.wants/{name}": Link(f"../{name}")}
    for module in MODULES:
        files |= module_hooks(module)
    return files
