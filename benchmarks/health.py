"""The watcher of a GPU host in the lab: what it costs when idle, and how soon a fault cordons its node."""

import time
from pathlib import Path

from lab.cluster import Cluster, eventually
from lab.simulated.hosts import tell_kernel
from lab.site import HostSpec, Lab
from lab.site.host import Host

from .figures import spread

IDLE_SECONDS = 180
_CARDS = ("21", "31", "41", "51", "a1", "b1", "c1", "d1")
_PROCESS = "/proc/$(systemctl show --property=MainPID --value gpucluster-health)"


def run(folder: Path, rounds: int) -> None:
    with Lab([HostSpec("cp-1"), HostSpec("gpu-1", "hgx-h100")]) as lab:
        cluster, host = Cluster(lab), lab.hosts["gpu-1"]
        pool = {"gpu": {"device": "10de:2330", "count": 8}, "rdma": True, "nodes": cluster.nodes("gpu-1")}
        cluster.configure(
            {
                "health": {"repair": False},
                "addons": {"gpuOperator": {"enabled": False}},
                "pools": {"control": {"role": "control-plane", "nodes": cluster.nodes("cp-1")}, "h100": pool},
            }
        )
        cluster.up()
        cluster.fetch_kubeconfig()
        before = _processor_seconds(host)
        time.sleep(IDLE_SECONDS)
        own, programs = (
            100 * (b - a) / IDLE_SECONDS for a, b in zip(before, _processor_seconds(host), strict=True)
        )
        memory = int(host.run(f"awk '/VmHWM/ {{print $2}}' {_PROCESS}/status").stdout) * 1024 / 1e6
        print(f"Idle: {own:.2f}% of a core, {programs:.2f}% in the programs that it runs, {memory:.0f} MB")
        delays = [_seconds_to_cordon(cluster, host, card) for card in _CARDS[:rounds]]
        print(f"From an XID to the cordon: {spread(delays)} s")


def _processor_seconds(host: Host) -> tuple[float, float]:
    """Of the watcher itself, and of its children."""
    user, system, their_user, their_system = map(int, host.run(f"cat {_PROCESS}/stat").stdout.split()[13:17])
    return (user + system) / 100, (their_user + their_system) / 100


def _seconds_to_cordon(cluster: Cluster, host: Host, bus: str) -> float:
    """Each round needs another card, because the uncordon accepts this card's fault."""
    started = time.perf_counter()
    host.run(tell_kernel(f"raise-xid 0000:{bus}:00.0 119"))
    cluster.kubectl("wait", "node/gpu-1", "--for=jsonpath={.spec.unschedulable}=true", "--timeout=60s")
    delay = time.perf_counter() - started
    cluster.kubectl("uncordon", "gpu-1")
    eventually(lambda: "/quarantined" not in cluster.kubectl("describe", "node", "gpu-1"), "the watcher")
    return delay
