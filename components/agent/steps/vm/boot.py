"""What these steps leave behind for the next boot: units, and drivers that must not load."""

from collections.abc import Iterator, Sequence
from functools import partial

from ...host import AGENT_PATH, Host
from ...step import Change, Step
from ..nvidia.loading import refresh_initramfs

OPEN_SOURCE_DRIVERS = ("nouveau", "nova_core", "nova_drm", "nvidiafb")
_UNITS = "/etc/systemd/system"


def agent_command(section: str) -> str:
    return f"/usr/bin/python3 {AGENT_PATH} boot {section}"


def unit(step: Step, name: str, text: str) -> Iterator[Change]:
    """Install and enable a unit. A service is not started: the run that installs it does the same work."""
    host = step.host
    yield from step.file(f"{_UNITS}/{name}", text, then=partial(host.run, "systemctl", "daemon-reload"))
    # Every command is logged, and a timer comes by here twice a minute.
    if not any(host.path(_UNITS).glob(f"*.target.wants/{name}")):
        now = ["--now"] if name.endswith(".timer") else []
        yield Change(f"enable {name}", partial(host.run, "systemctl", "enable", *now, name))


def remove_unit(host: Host, name: str) -> None:
    if host.exists(f"{_UNITS}/{name}"):
        host.attempt("systemctl", "disable", "--now", name)
        host.remove(f"{_UNITS}/{name}")
        host.attempt("systemctl", "daemon-reload")


def blacklist(step: Step, modules: Sequence[str], forbidden: Sequence[str] = ()) -> Iterator[Change]:
    """Keep modules from loading for a device, and `forbidden` ones from loading by name too."""
    lines = ["# Written by gpucluster: this host's GPUs are for VMs."]
    lines += [f"blacklist {module}" for module in modules]
    lines += [f"install {module} /bin/false" for module in forbidden]
    content = "\n".join(lines) + "\n"
    yield from step.file(_blacklist(step.section), content, then=partial(refresh_initramfs, step.host))


def remove_blacklist(host: Host, section: str) -> None:
    if host.exists(_blacklist(section)):
        host.remove(_blacklist(section))
        refresh_initramfs(host)


def _blacklist(section: str) -> str:
    return f"/etc/modprobe.d/gpucluster-{section}.conf"
