"""The closed network: bridges in a namespace that has no link to the machine, and no route out."""

import ctypes
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from ipaddress import IPv4Address
from pathlib import Path
from typing import TypeVar

from ..build.commands import run

NAMESPACES = Path("/run/netns")
PREFIX = "gpucluster-lab-"
SITE = f"{PREFIX}site"
CLIENT = f"{PREFIX}client"
SITE_ADDRESS = "10.200.0.1"
# Each is a /24 on a bridge of the same name. The site is .1, and forwards nothing between them.
SUBNETS = {"cluster": "10.201.0", "management": "10.202.0", "office": "10.203.0"}
CLIENT_NUMBER = 2
CLONE_NEWNET = 0x40000000

T = TypeVar("T")


@dataclass(frozen=True)
class Port:
    """A network card, by its network and the last number of its address."""

    network: str
    number: int

    @property
    def address(self) -> str:
        return f"{SUBNETS[self.network]}.{self.number}"

    @property
    def gateway(self) -> str:
        return f"{SUBNETS[self.network]}.1"

    @property
    def switch_port(self) -> str:
        return f"{self.network}{self.number}"

    @property
    def mac(self) -> str:
        return f"02:00:{IPv4Address(self.address).packed.hex(':')}"


def create_site(*, bastion: bool) -> None:
    run("ip", "netns", "add", SITE)
    commands = ["link set lo up", f"address add {SITE_ADDRESS}/32 dev lo"]
    for name in SUBNETS:
        commands += [
            f"link add {name} address {Port(name, 1).mac} type bridge",
            f"address add {Port(name, 1).address}/24 dev {name}",
            f"link set {name} up",
            f"rule add iif {name} unreachable",
        ]
    _configure(SITE, commands)
    # With forwarding off, the kernel would drop in silence what the rules refuse at once.
    _set_sysctls(SITE, {"ipv4/ip_forward": 1, "ipv4/icmp_ratelimit": 0, "bridge/bridge-nf-call-iptables": 0})
    plug(CLIENT, [Port("office" if bastion else "cluster", CLIENT_NUMBER)], route=SITE_ADDRESS)


def plug(namespace: str, ports: Sequence[Port], route: str = "default") -> None:
    """Make a fresh namespace with these cards. Its one route leads through the first."""
    run("ip", "netns", "add", namespace)
    # A new namespace copies the machine's settings. These are a new server's.
    _set_sysctls(namespace, {"ipv4/ip_forward": 0, "bridge/bridge-nf-call-iptables": 0})
    outer, inner = [], ["link set lo up"]
    for index, port in enumerate(ports):
        peer = f"peer name eth{index} address {port.mac} netns {namespace}"
        outer += [
            f"link add {port.switch_port} type veth {peer}",
            f"link set {port.switch_port} master {port.network} up",
        ]
        inner += [f"address add {port.address}/24 dev eth{index}", f"link set eth{index} up"]
    _configure(SITE, outer)
    _configure(namespace, [*inner, f"route add {route} via {ports[0].gateway}"])


def unplug(namespace: str, ports: Sequence[Port]) -> None:
    # A namespace dies some time after its name, and would keep the ports' names until then.
    _configure(SITE, [f"link delete {port.switch_port}" for port in ports])
    run("ip", "netns", "delete", namespace)


def remove_all() -> None:
    for namespace in NAMESPACES.glob(f"{PREFIX}*"):
        run("ip", "netns", "delete", namespace.name)


def inside(namespace: str, action: Callable[[], T]) -> T:
    """Call `action` on a short-lived thread in a namespace. Sockets that it opens stay there."""

    def enter_and_act() -> T:
        with (NAMESPACES / namespace).open() as handle:
            if ctypes.CDLL(None, use_errno=True).setns(handle.fileno(), CLONE_NEWNET):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return action()

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(enter_and_act).result()


def _configure(namespace: str, commands: Sequence[str]) -> None:
    run("ip", "-netns", namespace, "-batch", "-", input="\n".join(commands) + "\n")


def _set_sysctls(namespace: str, values: dict[str, int]) -> None:
    def write() -> None:
        for name, value in values.items():
            if (setting := Path("/proc/sys/net", name)).exists():
                setting.write_text(str(value))

    inside(namespace, write)
