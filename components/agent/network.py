"""A host's addresses, routes and listening ports."""

import ipaddress
import json
import urllib.request
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

from .host import Host


@dataclass(frozen=True)
class Route:
    network: ipaddress.IPv4Network
    interface: str


def addresses(host: Host) -> dict[str, str]:
    """The interface of each IPv4 address."""
    links = json.loads(host.run("ip", "-json", "-4", "address") or "[]")
    return {entry["local"]: link["ifname"] for link in links for entry in link.get("addr_info", []) if entry}


def routes(host: Host) -> list[Route]:
    """The main table, without default routes."""
    entries = json.loads(host.run("ip", "-json", "-4", "route") or "[]")
    return [
        Route(ipaddress.IPv4Network(entry["dst"]), entry.get("dev", entry.get("type", "")))
        for entry in entries
        if entry["dst"] != "default"
    ]


def listening_ports(host: Host) -> set[int]:
    rows = [
        line.split()
        for table in ("tcp", "tcp6")
        for line in (host.read(f"/proc/net/{table}") or "").splitlines()
    ]
    return {int(row[1].rpartition(":")[2], 16) for row in rows if len(row) > 3 and row[3] == "0A"}


def source_towards(host: Host, address: str) -> str | None:
    """The address that this host sends from, on its way to another."""
    found = host.attempt("ip", "-json", "route", "get", address)
    entries = json.loads(found.stdout or "[]") if found.returncode == 0 else []
    return entries[0].get("prefsrc") if entries else None


def proxy_for(host: Host, url: str) -> urllib.request.ProxyHandler:
    proxies = {name.removesuffix("_proxy"): value for name, value in host.proxy.items() if name.islower()}
    return urllib.request.ProxyHandler({} if skips_proxy(url, proxies.get("no", "")) else proxies)


def skips_proxy(url: str, no_proxy: str) -> bool:
    """As Go's programs read the list. Python's own rule knows no ranges."""
    parts = urlsplit(url)
    for entry in no_proxy.split(","):
        with suppress(ValueError):
            if ip_address(parts.hostname or "") in ip_network(entry, strict=False):
                return True
        if urllib.request.proxy_bypass_environment(parts.netloc, {"no": entry}):  # type: ignore[attr-defined]
            return True
    return False
