"""The data that `gpucluster queues` shows: who runs, who waits and why, and who borrows."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import yaml

from ..agent.kubernetes.pods import seconds_of
from ..agent.shared.quantities import count
from ..config.derived.queues import CORES, MEMORY, SERVICES
from ..config.modes import POOL_LABEL
from ..kube.client import ApiClient
from ..kube.workloads import KUEUE_API, condition, is_finished
from ..teams.directory import CONFIG_MAP

_UNITS = {MEMORY: "MiB", CORES: "% of cores"}


@dataclass
class Work:
    team: str
    name: str
    state: str
    """`running`, `borrowing` for work beyond the team's share, or `waiting`."""
    since: float
    priority: int
    pool: str | None = None
    uses: dict[str, int] = field(default_factory=dict)
    """What it has, or while it waits, what it asks for."""
    why: str = ""


@dataclass
class Share:
    team: str
    pool: str
    share: dict[str, int]
    may_borrow: int | str
    used: dict[str, int] = field(default_factory=dict)
    borrowed: dict[str, int] = field(default_factory=dict)


@dataclass
class Overview:
    shares: list[Share]
    work: list[Work]


def read(api: ApiClient, team: str | None) -> Overview:
    """With a `team`, it asks only for what that team's members may read."""
    place = f"/namespaces/{team}" if team else ""
    directories = api.items(f"/api/v1{place}/configmaps", fieldSelector=f"metadata.name={CONFIG_MAP}")
    has_kueue = api.find(KUEUE_API) is not None
    return overview(directories, api.items(f"{KUEUE_API}{place}/workloads") if has_kueue else ())


def overview(directories: Iterable[Mapping[str, Any]], workloads: Iterable[Mapping[str, Any]]) -> Overview:
    shares = dict(entry for directory in directories for entry in _shares(directory))
    used: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    work = []
    # In the order in which Kueue would leave them their GPUs.
    for item in sorted((item for item in workloads if not is_finished(item)), key=_safest_first):
        work.append(entry := _work(item))
        for part in item.get("status", {}).get("admission", {}).get("podSetAssignments", ()):
            for resource, flavor in part.get("flavors", {}).items():
                key, amount = (entry.team, flavor), count(str(part["resourceUsage"][resource]))
                entry.uses[resource] = entry.uses.get(resource, 0) + amount
                used[key][resource] += amount
                entry.pool = shares[key].pool if key in shares else flavor.rpartition("-")[0]
                if key in shares and used[key][resource] > shares[key].share.get(resource, 0):
                    entry.state = "borrowing"
    for key, share in shares.items():
        share.used, share.borrowed = dict(used[key]), dict(used[key] - Counter(share.share))
    return Overview(
        list(shares.values()), sorted(work, key=lambda each: (each.team, each.state == "waiting"))
    )


def _shares(directory: Mapping[str, Any]) -> Iterator[tuple[tuple[str, str], Share]]:
    team = directory["metadata"]["namespace"]
    try:
        for pool, entry in yaml.safe_load(directory["data"]["pools"]).items():
            if queue := entry.get("queue"):
                share = {str(resource): int(amount) for resource, amount in queue["share"].items()}
                yield (team, str(queue["flavor"])), Share(team, str(pool), share, queue["borrow"])
    except (yaml.YAMLError, KeyError, TypeError, ValueError, AttributeError):
        return  # Members can edit this ConfigMap, which must not hide the other teams.


def _safest_first(item: Mapping[str, Any]) -> tuple[bool, int, str]:
    since = (
        condition(item, "QuotaReserved").get("lastTransitionTime") or item["metadata"]["creationTimestamp"]
    )
    return not item["spec"].get("queueName", "").startswith(SERVICES), -item["spec"].get("priority", 0), since


def _work(item: Mapping[str, Any]) -> Work:
    metadata, reserved = item["metadata"], condition(item, "QuotaReserved")
    owner = next(iter(metadata.get("ownerReferences", ())), {"kind": "workload", "name": metadata["name"]})
    since = seconds_of(reserved.get("lastTransitionTime") or metadata["creationTimestamp"])
    name, priority = f"{owner['kind'].lower()}/{owner['name']}", item["spec"].get("priority", 0)
    entry = Work(metadata["namespace"], name, "running", since, priority)
    if reserved.get("status") != "True":
        entry.state, entry.uses = "waiting", _asked(item)
        entry.pool = item["spec"]["podSets"][0]["template"]["spec"].get("nodeSelector", {}).get(POOL_LABEL)
        evictions = item.get("status", {}).get("schedulingStats", {}).get("evictions", ())
        was_preempted = any(each["reason"] == "Preempted" for each in evictions)
        why = reserved.get("message") or "the queue has not looked at it yet"
        why = why.partition("couldn't assign flavors to pod set ")[2].partition(": ")[2] or why
        entry.why = f"it gave borrowed GPUs back; {why}" if was_preempted else why
    return entry


def _asked(item: Mapping[str, Any]) -> dict[str, int]:
    asked = Counter[str]()
    for pods in item["spec"]["podSets"]:
        for container in pods["template"]["spec"]["containers"]:
            for resource, amount in container.get("resources", {}).get("limits", {}).items():
                asked[resource] += count(str(amount)) * pods.get("count", 1) if "/" in resource else 0
    return dict(+asked)


def in_words(amounts: Mapping[str, int]) -> str:
    units = {name: _UNITS.get(name.rstrip("0123456789-"), name) for name in amounts}
    ordered = sorted(amounts, key=lambda name: units[name] != name)
    return ", ".join(f"{amounts[name]} {units[name]}" for name in ordered) or "-"
