"""What these steps leave behind for the next boot: units, and drivers that must not load."""

from collections.abc import Iterator, Sequence
from functools import partial

from ...host import AGENT_PATH, Host
from ...step import Change, Step

OPEN_SOURCE_DRIVERS = ("nouveau", "nova_core", "nova_drm", "nvidiafb")
_UNITS = "/etc/systemd/system"


def agent_command(section: str) -> str:
    return f"/usr/bin/python3 {AGENT_PATH} boot {section}"


def unit(step: Step, name: str, text: str) -> Iterator[Change]:
    """Install and enable a unit. It is not started: the run that installs it does the same work."""
    host = step.host
    yield from step.file(f"{_UNITS}/{name}", text, then=partial(host.run, "systemctl", "daemon-reload"))
    if not host.succeeds("systemctl", "is-enabled", "--quiet", name):
        yield Change(f"enable {name}", partial(host.run, "systemctl", "enable", name))


def has_unit(host: Host, name: str) -> bool:
    return host.exists(f"{_UNITS}/{name}")


def remove_unit(host: Host, name: str) -> None:
    if has_unit(host, name):
        host.attempt("systemctl", "disable", "--now", name)
        host.remove(f"{_UNITS}/{name}")
        host.attempt("systemctl", "daemon-reload")


def blacklist(step: Step, modules: Sequence[str], forbidden: Sequence[str] = ()) -> Iterator[Change]:
    """Keep modules from loading for a device, and `forbidden` ones from loading by name too."""
    lines = ["# Written by gpucluster: this host's GPUs are for VMs."]
    lines += [f"blacklist {module}" for module in modules]
    lines += [f"install {module} /bin/false" for module in forbidden]
    content = "\n".join(lines) + "\n"
    yield from step.file(_blacklist(step.section), content, then=partial(_update_initramfs, step.host))


def remove_blacklist(host: Host, section: str) -> None:
    if host.exists(_blacklist(section)):
        host.remove(_blacklist(section))
        _update_initramfs(host)


def _blacklist(section: str) -> str:
    return f"/etc/modprobe.d/gpucluster-{section}.conf"


def _update_initramfs(host: Host) -> None:
    # Display drivers load from the initramfs, which has its own copy of modprobe.d.
    if host.has_program("update-initramfs"):
        host.run("update-initramfs", "-u", "-k", "all", timeout=1800)
