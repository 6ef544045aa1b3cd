"""The state and the error counters of the InfiniBand and RoCE ports that pods use."""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from ..core.host import Host
from ..steps.nvidia.switches import switch_bridges
from ..system import network, pci
from .ledger import Ledger
from .signals import Sighting


@dataclass(frozen=True)
class Limit:
    signal: str
    most: int = 0
    seconds: int = 0
    """The counter may grow by `most` in this time. Without a time, it may not grow at all."""


LIMITS = {
    "counters/link_downed": Limit("port-failing"),
    "counters/excessive_buffer_overrun_errors": Limit("port-failing"),
    "counters/local_link_integrity_errors": Limit("port-failing"),
    "hw_counters/rnr_nak_retry_err": Limit("port-failing"),
    "counters/symbol_error": Limit("port-failing", 120, 3600),
    "counters/link_error_recovery": Limit("port-noisy", 5, 60),
    "counters/port_rcv_errors": Limit("port-noisy", 10 * 60, 60),
    "counters/port_xmit_discards": Limit("port-noisy", 100 * 60, 60),
}


def find(host: Host, node_address: str) -> dict[str, str]:
    """Each port's folder, by a name such as `mlx5_0/1`. Ports that carry no job's traffic are left out."""
    bridges, own = switch_bridges(host), network.addresses(host).get(node_address)
    found = {}
    for adapter in pci.devices(host):
        folder = host.path(adapter.folder)
        if adapter.parent or adapter in bridges or not (ports := sorted(folder.glob("infiniband/*/ports/*"))):
            continue
        # A bond survives the loss of one port, and Kubernetes notices when the node's own address is gone.
        if not any(link.name == own or (link / "master").exists() for link in folder.glob("net/*")):
            for port in ports:
                found[f"{port.parents[1].name}/{port.name}"] = f"{adapter.folder}/{port.relative_to(folder)}"
    return found


def look(host: Host, folders: dict[str, str], ledger: Ledger) -> Iterator[Sighting]:
    states = {port: read(host, folder, "state") for port, folder in folders.items()}
    up = {port for port, state in states.items() if state.endswith(": ACTIVE")}
    ledger.ports = sorted({*ledger.ports, *up})
    for port in ledger.ports:
        if not states.get(port):
            yield Sighting("port-gone", port)
        elif port not in up:
            yield Sighting("port-down", port, f"its state is {states[port].rpartition(' ')[2]}")


def read(host: Host, folder: str, name: str) -> str:
    try:
        return (host.read(f"{folder}/{name}") or "").strip()
    except OSError:  # The adapter's firmware answers for these files, and may fail to.
        return ""


class Counters:
    """Only growth counts, because a port keeps its totals from before it was cabled properly."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._last: dict[tuple[str, str], int] = {}
        self._growth: dict[tuple[str, str], deque[tuple[float, int]]] = {}

    def look(self, folders: dict[str, str]) -> Iterator[Sighting]:
        now = time.monotonic()
        for port, folder in folders.items():
            for name, limit in LIMITS.items():
                if not (text := read(self._host, folder, name)).isdecimal():
                    continue
                grown = int(text) - self._last.get((port, name), int(text))
                self._last[port, name] = int(text)
                if grown <= 0:  # Someone may have reset the counter.
                    continue
                growth = self._growth.setdefault((port, name), deque())
                growth.append((now, grown))
                while now - growth[0][0] > limit.seconds:
                    growth.popleft()
                if (total := sum(amount for _, amount in growth)) > limit.most:
                    yield Sighting(limit.signal, port, f"{name.rpartition('/')[2]} grew by {total}")
