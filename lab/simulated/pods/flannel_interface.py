"""flanneld's choice of the interface between nodes, as in its main.go and pkg/ipmatch."""

import argparse
import re
from collections.abc import Callable, Iterator
from typing import Any

Addresses = dict[str, list[str]]
"""IPv4 addresses by interface, in the kernel's order."""
RouteLookup = Callable[[str], dict[str, Any] | None]
"""The route to an address, or the one named `default`, as `ip -json route` gives it."""


def parse_flags(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="flanneld", description="Simulated.", allow_abbrev=False)
    for name in ("iface", "iface-regex"):
        parser.add_argument(f"--{name}", f"-{name}", action="append", default=[])
    for name in ("iface-can-reach", "public-ip", "healthz-port", "v"):
        parser.add_argument(f"--{name}", f"-{name}")
    for name in ("ip-masq", "kube-subnet-mgr"):
        parser.add_argument(f"--{name}", f"-{name}", nargs="?", const=True, type=lambda text: text == "true")
    return parser.parse_args(arguments)


def _named(wanted: str, addresses: Addresses) -> Iterator[tuple[str, str]]:
    for name, own in addresses.items():
        if wanted in own or (wanted == name and own):
            yield name, wanted if wanted in own else own[0]


def _candidates(
    flags: argparse.Namespace, addresses: Addresses, route: RouteLookup
) -> Iterator[tuple[str, str]]:
    if not (flags.iface or flags.iface_regex or flags.iface_can_reach):
        yield from _named(flags.public_ip or (route("default") or {}).get("dev", ""), addresses)
    for wanted in flags.iface:
        yield from _named(wanted, addresses)
    for pattern in flags.iface_regex:
        yield from ((name, a) for name, own in addresses.items() for a in own if re.search(pattern, a))
        yield from ((name, own[0]) for name, own in addresses.items() if own and re.search(pattern, name))
    if flags.iface_can_reach and (found := route(flags.iface_can_reach)):
        yield found["dev"], found["prefsrc"]


def choose(flags: argparse.Namespace, addresses: Addresses, route: RouteLookup) -> tuple[str, str] | None:
    """The interface and its address."""
    return next(_candidates(flags, addresses, route), None)
