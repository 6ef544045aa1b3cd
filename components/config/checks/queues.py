"""The teams' queues."""

from collections.abc import Iterator
from contextlib import suppress

from ...agent.shared.version_numbers import numbers
from ..add_ons.queues import KUEUE
from ..derived.container_pools import container_pools
from ..derived.queues import api_server_flags, levels, pools_of, queue_pools, queued_teams
from ..model.namespaces import Namespace
from ..model.stack import Stack
from ..problems import ANY, KeyPath, Problem, listed
from .paths import EVERY_NODE

_OLDEST_KUBERNETES, _OLDEST_KUEUE, _MOST_LEVELS = (1, 34), (0, 19), 16
_POOLS = (("pools", ANY, "gpu", ANY), ("topology",), ("platforms",))


def check(stack: Stack) -> Iterator[Problem]:
    yield from _teams_without_a_quota(stack)
    if not (teams := queued_teams(stack)):
        return
    if numbers(stack.kubernetes.version) < _OLDEST_KUBERNETES:
        path, fix = ("namespaces", min(teams), "queue"), "Upgrade Kubernetes in an earlier run."
        yield Problem(
            path, "queues need Kubernetes 1.34 or later.", fix, rests_on=(("kubernetes", "version"),)
        )
    if numbers(KUEUE.pinned(stack).version) < _OLDEST_KUEUE:
        yield Problem(
            ("addons", "kueue", "version"), "queues need Kueue 0.19 or later.", "Take it out.", rests_on=()
        )
    yield from _own_flags(stack)
    # Settings that cannot be counted are reported by the checks of the GPU modes.
    with suppress(ValueError, KeyError, TypeError):
        for name, team in teams.items():
            yield from _team(stack, ("namespaces", name), team)
        yield from _topology(stack)


def _teams_without_a_quota(stack: Stack) -> Iterator[Problem]:
    limited = sorted(
        {name for name, team in stack.namespaces.items() if team.quota.gpus} | {*queued_teams(stack)}
    )
    for name in sorted(stack.namespaces.keys() - limited) if limited else ():
        found = f"it has no GPU quota, so it can take every GPU, also the shares of {listed(limited)}."
        yield Problem(("namespaces", name), found, "Set its `quota.gpus`.", True, (("namespaces", ANY),))


def _team(stack: Stack, path: KeyPath, team: Namespace) -> Iterator[Problem]:
    containers, pools = [name for name, _, _ in container_pools(stack)], queue_pools(stack)
    for pool in (team.queue and team.queue.borrow) or ():
        if pool not in containers:
            found = f"there is no pool {pool} with GPUs for containers. The GPUs of VMs cannot be borrowed."
            fix = f"Use {listed(containers, 'or')}." if containers else "Take it out."
            yield Problem((*path, "queue", "borrow", pool), found, fix, rests_on=_POOLS)
            return
    if not (own := pools_of(stack, team)):
        found = "this team has no pool with GPUs for containers, and VMs are not queued."
        yield Problem(
            (*path, "queue"), found, "Add such a pool to `quota.gpus`, or take this out.", rests_on=_POOLS
        )
    for pool in (name for name in own if pools[name].is_fractional and not pools[name].card_mib):
        found = f"the memory of the cards in {pool} is not known, so their parts cannot be counted."
        yield Problem((*path, "queue"), found, "Use `sharing: exclusive` there.", rests_on=_POOLS)
    for key in ("cpu", "memory"):
        if getattr(team.quota, key):
            found = (
                "the queue does not count this, so a job can get its GPUs and then lack room for its pods."
            )
            fix = "Take it out, or make it enough for all the GPUs that the team may borrow."
            yield Problem((*path, "quota", key), found, fix, True, ())


def _topology(stack: Stack) -> Iterator[Problem]:
    wanted, path = levels(stack), ("queues", "topology")
    if len(set(wanted)) < len(wanted) or len(wanted) > _MOST_LEVELS:
        yield Problem(
            path, "it has a label twice, or too many.", f"Give up to {_MOST_LEVELS - 1}.", rests_on=()
        )
    placed = {name for name, pool in queue_pools(stack).items() if not pool.is_fractional}
    for label in wanted[:-1]:
        if lacking := [
            node.name for node in stack.nodes if node.pool_name in placed and label not in node.labels
        ]:
            found = (
                f"the label {label} is missing from {listed(lacking)}, where no queued job would then run."
            )
            rests_on = (EVERY_NODE, ("pools", ANY, "labels", ANY), *_POOLS)
            yield Problem(path, found, "Set it under the pool's or the node's `labels`.", rests_on=rests_on)


def _own_flags(stack: Stack) -> Iterator[Problem]:
    """A flag in the user's patch replaces gpucluster's flag of that name."""
    server = stack.kubernetes.patches.cluster.get("apiServer")
    given = server.get("extraArgs") if isinstance(server, dict) else None
    for index, flag in enumerate(given if isinstance(given, list) else ()):
        needed = isinstance(flag, dict) and api_server_flags(stack).get(str(flag.get("name")))
        if needed and needed not in str(flag.get("value")):
            path = ("kubernetes", "patches", "cluster", "apiServer", "extraArgs", index)
            yield Problem(
                path, "before Kubernetes 1.36, queues need more here.", f"Add {needed}.", rests_on=()
            )
