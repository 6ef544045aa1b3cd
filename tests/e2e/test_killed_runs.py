"""A first build and an upgrade, each killed three times at seeded moments, with its SSH cut in between.

GPUCLUSTER_KILL_SEEDS sets the number of rounds.
"""

import os
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from lab.build.kubernetes import UPGRADE
from lab.cluster import Cluster
from lab.site import HostSpec, Lab

from .runs import kill, output, start_up
from .stories import STORY, fetch_by_name
from .watching import job, out_now, start_service, versions

pytestmark = [*STORY, pytest.mark.long]

SEEDS = int(os.environ.get("GPUCLUSTER_KILL_SEEDS", "1"))
LANES = min(SEEDS, 3)
# How long the control plane's part of each job takes, and the worker's.
BUILD_SECONDS, UPGRADE_SECONDS, WORKER_SECONDS = 30, 120, 10
CUT = """
    grep -aqs 'gpucluster-agen[t].*[pm][re][em][pb][ae]r' /proc/[0-9]*/cmdline || exit 1
    for name in $(grep -lsx sshd-session /proc/[0-9]*/comm); do kill -9 $(echo $name | cut -d/ -f3); done
    exit 0
"""


def disturbed_up(cluster, hosts, choose, seconds):
    """Gives the faults that met a running `up`."""
    faults = []

    def cut_once():
        if "SSH cut" not in faults:
            time.sleep(choose.uniform(0, 2))
            if any(host.run(CUT, check=False).returncode == 0 for host in hosts):
                faults.append("SSH cut")

    moments = [("", choose.uniform(1, seconds / 2)) for _ in range(2)]
    moments.append((f"{hosts[1].name}-member", choose.uniform(0, WORKER_SECONDS)))
    for sign, delay in moments:
        process = start_up(cluster)
        while sign not in output(cluster) and process.poll() is None:
            time.sleep(0.1)
            cut_once()
        with suppress(subprocess.TimeoutExpired):
            assert process.wait(delay) == 0, output(cluster)
            return faults
        kill(process)
        faults.append(
            f"killed after {delay:.0f} s, at: {output(cluster).strip().rpartition(chr(10))[2][:90]}"
        )
        cluster.pulumi("cancel", "--yes")
    process = start_up(cluster)
    while process.poll() is None and "SSH cut" not in faults:
        cut_once()
    assert process.wait() == 0, f"{faults}\n{output(cluster)}"
    return faults


def one_round(lab, hosts, seed):
    choose, cluster = random.Random(seed), Cluster(lab, f"seed-{seed}")
    control, worker = (host.name for host in hosts)
    pools = {
        "control": {"role": "control-plane", "nodes": cluster.nodes(control)},
        "cpu": {"nodes": cluster.nodes(worker)},
    }
    cluster.configure({"pools": pools, "namespaces": {"team": {}}})

    faults = disturbed_up(cluster, hosts, choose, BUILD_SECONDS)

    cluster.fetch_kubeconfig()
    assert cluster.planned() == {}
    start_service(cluster)
    cluster.configure({"pools": pools, "namespaces": {"team": {}}, "kubernetes": {"version": UPGRADE[1]}})

    with job(cluster, hosts) as seen:
        faults += disturbed_up(cluster, hosts, choose, UPGRADE_SECONDS)

    assert versions(cluster) == dict.fromkeys((control, worker), UPGRADE[1])
    assert seen.services == {name: {"kubelet", "containerd"} for name in (control, worker)}
    assert not out_now(cluster)
    assert fetch_by_name(cluster, control, worker) == "hello"
    print("".join(f"\nseed {seed}: {fault}" for fault in faults))
    return faults


def test_the_next_up_finishes_the_job():
    def lane(number):
        hosts, faults = [lab.hosts[f"{role}-{number}"] for role in ("cp", "cpu")], []
        for seed in range(number, SEEDS, LANES):
            for host in hosts if seed >= LANES else ():
                host.reinstall()
            faults += one_round(lab, hosts, seed)
        return faults

    specs = [HostSpec(f"{role}-{number}") for number in range(LANES) for role in ("cp", "cpu")]
    with Lab(specs, versions=UPGRADE) as lab, ThreadPoolExecutor(LANES) as pool:
        faults = [fault for found in pool.map(lane, range(LANES)) for fault in found]

    cuts = faults.count("SSH cut")
    print(f"{len(faults) - cuts} kills and {cuts} cuts in {SEEDS} rounds")
    assert len(faults) - cuts >= 2 * SEEDS
    assert cuts
