"""The API's address, held by whichever control plane has a ready API server."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from .. import apt, etcd, network, system
from ..api import API_PORT, as_guest
from ..host import Host
from ..record import is_member, load_record
from ..step import Finding, Step

_CONFIG = "/etc/keepalived/keepalived.conf"
_CHECK = "/etc/keepalived/gpucluster-check"
_HEADER = "# Written by gpucluster, which undoes edits.\n"
_CHECK_SCRIPT = f"""#!/usr/bin/python3 -IS
import http.client, ssl, sys

loopback = ssl._create_unverified_context()
api = http.client.HTTPSConnection("127.0.0.1", {API_PORT}, timeout=1, context=loopback)
try:
    api.request("GET", "/readyz")
    sys.exit(api.getresponse().status != 200)
except OSError:
    sys.exit(1)
"""


class Keepalived(Step):
    section = "keepalived"

    def problems(self) -> Iterator[str]:
        existing = self.host.read(_CONFIG)
        if existing and not existing.startswith(_HEADER):
            yield f"{_CONFIG} is someone else's, and `kubernetes.apiAddress` needs it. Move it away first."

    def findings(self) -> Iterator[Finding]:
        yield from apt.packages(self.host, ["keepalived"])
        yield from self.file(_CHECK, _CHECK_SCRIPT, mode=0o755)
        if self._joins_later():
            return
        # A reload keeps the address where it is.
        reload = partial(self.host.run, "systemctl", "reload-or-restart", "keepalived")
        peers, listed = self._peers(), self._listed_peers()
        only_former = set(peers) < set(listed) and self.host.read(_CONFIG) == self._configuration(listed)
        for change in self.file(_CONFIG, self._configuration(peers), then=reload):
            yield replace(change, is_drift=not only_former)
        yield from system.service(self.host, "keepalived")

    @classmethod
    def undo(cls, host: Host) -> None:
        if (host.read(_CONFIG) or "").startswith(_HEADER):
            host.run("systemctl", "disable", "--now", "keepalived")
            host.remove(_CONFIG)
            host.remove(_CHECK)

    def _joins_later(self) -> bool:
        """A holder that is leaving does not know this host, which would take the address without an API."""
        if self.host.exists(_CONFIG) or is_member(self.host, load_record(self.host)):
            return False
        return bool(as_guest(self.host, self.settings["address"]).ask("GET", "/livez").status)

    def _listed_peers(self) -> list[str]:
        listed = re.search(r"unicast_peer \{([^}]*)\}", self.host.read(_CONFIG) or "")
        return listed[1].split() if listed else []

    def _peers(self) -> list[str]:
        """A control plane that is leaving must keep hearing us, or it would take the address too."""
        dropped = {*(self._listed_peers() or etcd.addresses(self.host))} - set(self.settings["peers"])
        dropped.discard(self.spec["node"]["address"])
        leaving = [peer for peer in dropped if as_guest(self.host, peer).ask("GET", "/livez").status]
        return sorted([*self.settings["peers"], *leaving])

    def _configuration(self, others: list[str]) -> str:
        own, shared = self.spec["node"]["address"], self.settings["address"]
        peers = "".join(f"        {peer}\n" for peer in others)
        # Alone, it announces to itself: an empty list would mean multicast.
        peers = peers or f"        {own}\n"
        # A weight only lowers the priority, so the address is held even before any API server runs.
        return f"""{_HEADER}global_defs {{
    vrrp_version 3
    enable_script_security
    script_user root
}}
vrrp_script api_ready {{
    script "{_CHECK}"
    interval 1
    timeout 3
    fall 2
    rise 2
    weight -60
    init_fail
}}
vrrp_instance api {{
    state BACKUP
    interface {network.addresses(self.host)[own]}
    virtual_router_id {int(shared.rpartition(".")[2]) or 255}
    priority 100
    advert_int 1
    garp_master_refresh 10
    unicast_src_ip {own}
    unicast_peer {{
{peers}    }}
    virtual_ipaddress {{
        {shared}/32
    }}
    track_script {{
        api_ready
    }}
}}
"""
