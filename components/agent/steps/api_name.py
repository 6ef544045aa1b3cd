"""The API's fixed name in /etc/hosts, so that its address can change and no certificate with it."""

from collections.abc import Iterator
from functools import partial

from ..api import API_NAME
from ..host import Host
from ..step import Change, Finding, Step


class ApiName(Step):
    section = "api"

    def findings(self) -> Iterator[Finding]:
        yield from _changes(self.host, [f"{self.settings['address']} {API_NAME}"])

    @classmethod
    def undo(cls, host: Host) -> None:
        for change in _changes(host, []):
            change.apply()


def _changes(host: Host, entries: list[str]) -> Iterator[Change]:
    # cloud-init may write /etc/hosts anew from its template at each boot.
    for path in ("/etc/hosts", "/etc/cloud/templates/hosts.debian.tmpl"):
        text = host.read(path)
        if text is None and path != "/etc/hosts":
            continue
        lines = (text or "").splitlines()
        ours = [line for line in lines if line.split()[1:] == [API_NAME]]
        if ours != entries:
            content = "".join(
                f"{line}\n" for line in [*(line for line in lines if line not in ours), *entries]
            )
            yield Change(f"name the API in {path}", partial(_write, host, path, content))


def _write(host: Host, path: str, content: str) -> None:
    try:
        host.write(path, content)
    except OSError:
        host.set(path, content)  # A mount point cannot be replaced.
