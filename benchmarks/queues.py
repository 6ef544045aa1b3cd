"""One uneven stream of jobs from five teams, under fixed quotas and then under queues."""

import random
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from lab import kueue
from lab.cluster import Cluster
from lab.errors import LabError
from lab.kueue.jobs import GPU, job
from lab.project import CHECKOUT
from lab.site import HostSpec, Lab

SHARES = {"a": 4, "b": 4, "c": 4, "d": 2, "e": 2}
NODES, CARDS, SECONDS = ("gpu-1", "gpu-2"), 16, 240
# For each team, the mean time between its jobs. The first two also begin with a backlog.
_PAUSES = {"a": 15, "b": 25, "c": 70, "d": 90, "e": 150}
_BACKLOG = {"a": 10, "b": 4}
_UPSTREAM = CHECKOUT.parent / "shared/upstream"


@dataclass
class Entry:
    at: float
    team: str
    name: str
    cards: int
    seconds: int
    is_within_share: bool = False
    submitted: float | None = None
    started: float | None = None


def stream(seed: int = 1) -> list[Entry]:
    chance, entries = random.Random(seed), list[Entry]()
    for team, pause in _PAUSES.items():
        times, at = [0.0] * _BACKLOG.get(team, 0), chance.expovariate(1 / pause)
        while at < SECONDS - 40:
            times.append(at)
            at += chance.expovariate(1 / pause)
        for at in times:
            cards = min(chance.choice([1, 1, 2, 2, 4]), SHARES[team])
            entries.append(Entry(at, team, f"job-{len(entries)}", cards, chance.randint(60, 120)))
    return sorted(entries, key=lambda entry: entry.at)


def run(folder: Path, rounds: int) -> None:
    if not _UPSTREAM.is_dir():
        raise LabError("The benchmark of queues needs Kueue's schemas in ../shared/upstream.")
    with Lab([HostSpec("cp-1"), *(HostSpec(name, "hgx-h100") for name in NODES)]) as lab:
        lab.add_image(kueue.image())
        cluster, cards = Cluster(lab), {"device": "h100-sxm", "count": 8, "sharing": "exclusive"}
        chart = kueue.chart(folder / "kueue", _UPSTREAM)
        pools = {
            "control": {"role": "control-plane", "nodes": cluster.nodes("cp-1")},
            "h100": {"gpu": cards, "nodes": cluster.nodes(*NODES)},
        }
        for title, has_queues in (("Fixed quotas", False), ("Queues", True)):
            teams = {
                name: {"quota": {"gpus": {"h100": n}}, "queue": has_queues} for name, n in SHARES.items()
            }
            add_ons = {"gpuOperator": {"enabled": False}, "kueue": {"source": str(chart)}}
            cluster.configure({"addons": add_ons, "pools": pools, "namespaces": teams})
            cluster.up()
            cluster.fetch_kubeconfig()
            _report(title, entries := stream(), _play(cluster, entries))
            cluster.kubectl("delete", "jobs", "--all", "--all-namespaces", "--cascade=foreground")


def _play(cluster: Cluster, entries: list[Entry]) -> list[int]:
    """Returns the cards in use at each look at which some job was waiting."""
    began, samples, ended = time.monotonic(), [], set[str]()
    while (now := time.monotonic() - began) < SECONDS:
        for entry in (entry for entry in entries if entry.submitted is None and entry.at <= now):
            others = (other for other in entries if other.team == entry.team and other.submitted is not None)
            wanted = entry.cards + sum(other.cards for other in others if other.name not in ended)
            entry.is_within_share, entry.submitted = wanted <= SHARES[entry.team], time.monotonic() - began
            cluster.apply(job(entry.team, entry.name, {GPU: entry.cards}, script=f"sleep {entry.seconds}"))
        pods = cluster.get("pods", "--all-namespaces", "--selector=job-name")["items"]
        running, now = _jobs_in(pods, "Running"), time.monotonic() - began
        ended |= _jobs_in(pods, "Succeeded")
        for entry in (entry for entry in entries if entry.name in running and entry.started is None):
            entry.started = now
        if any(entry.submitted is not None and entry.name not in running | ended for entry in entries):
            samples.append(sum(entry.cards for entry in entries if entry.name in running))
        time.sleep(1)
    return samples


def _jobs_in(pods: list[Any], phase: str) -> set[str]:
    present = (pod for pod in pods if "deletionTimestamp" not in pod["metadata"])
    return {pod["metadata"]["labels"]["job-name"] for pod in present if pod["status"]["phase"] == phase}


def _report(title: str, entries: list[Entry], samples: list[int]) -> None:
    """A job that never started counts with the time that it had waited at the end."""
    waits = {entry.name: (entry.started or SECONDS) - (entry.submitted or 0) for entry in entries}
    owners = [waits[entry.name] for entry in entries if entry.is_within_share]
    print(
        f"{title}: {sum(samples) / len(samples) / CARDS:.0%} of the GPU time used while work waited; "
        f"{sum(entry.started is not None for entry in entries)} of {len(entries)} jobs started; "
        f"median wait {median(waits.values()):.0f} s; the {len(owners)} jobs within their share waited "
        f"{median(owners):.0f} s, and at most {max(owners):.0f} s",
        flush=True,
    )
