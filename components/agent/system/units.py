"""systemd units that run the agent when no `pulumi up` does."""

from collections.abc import Iterator
from functools import partial

from ..core.host import AGENT_PATH, Host
from ..core.step import Change, Step

_UNITS = "/etc/systemd/system"


def agent_command(*arguments: str) -> str:
    return f"/usr/bin/python3 {AGENT_PATH} {' '.join(arguments)}"


def unit(step: Step[object], name: str, text: str) -> Iterator[Change]:
    """Install and enable a unit. A service is not started: the run that installs it does the same work."""
    host, path = step.host, f"{_UNITS}/{name}"
    # systemd reads a new unit when it is first needed, and a reload is slow.
    reload = partial(host.run, "systemctl", "daemon-reload") if host.exists(path) else None
    yield from step.file(path, text, then=reload)
    # Look for the link instead of running systemctl: every command is logged, and a timer runs this code
    # twice a minute.
    if "[Install]" in text and not any(host.path(_UNITS).glob(f"*.target.wants/{name}")):
        now = ["--now"] if name.endswith(".timer") else ["--no-reload"]
        yield Change(f"enable {name}", partial(host.run, "systemctl", "enable", *now, name))


def remove_unit(host: Host, name: str) -> None:
    if host.exists(f"{_UNITS}/{name}"):
        host.attempt("systemctl", "disable", "--now", name)
        host.remove(f"{_UNITS}/{name}")
        host.attempt("systemctl", "daemon-reload")
