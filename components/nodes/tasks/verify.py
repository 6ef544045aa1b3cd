"""Ends a run by checking that nodes offer the expected devices, add-ons run, and DNS and volumes work."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...agent.contract.deferral import deferred_on
from ...agent.core.report import WARNING_PREFIX
from ...agent.kubernetes.api import readiness
from ...agent.kubernetes.own_node import DRIVER
from ...config.modes import POOL_LABEL
from ...kube.client import ApiClient, is_ready
from ..membership.departures import workloads_on
from ..membership.work import deferred_change
from . import Request, TaskFailed, add_ons, coredns, flannel, queues, rollouts, standing, steadiness
from .probes import holds_within, look_up, remove_leftovers, troubled_pods, try_volume

# A driver container builds its modules on first start.
_NODE_PATIENCE = 20 * 60
# Kubernetes marks a node as Unknown only after most of a minute without a report.
_SILENCE_PATIENCE = 30
_MOST_NAMED = 5


def verify(request: Request, secrets: Request) -> None:
    api, promised = ApiClient(secrets["kubeconfig"]), request["nodes"]
    faulty = _await_nodes(api, promised)
    nodes = list(api.items("/api/v1/nodes"))
    ready = [
        node["metadata"]["name"] for node in nodes if is_ready(node) and node["metadata"]["name"] in promised
    ]
    if request["flannel"]:
        flannel.roll_out(api, ready)
    rollouts.widen_for_gpu_nodes(api, nodes, promised, request.get("ownRollouts", ()))
    coredns.spread(api, nodes)
    active = set(promised) - set(faulty)
    warnings = add_ons.await_ready(api, request["addOns"], active)
    # In a new cluster, its pods may have had no node yet, or the other nodes may still have been tainted.
    coredns.spread(api, list(api.items("/api/v1/nodes")))
    with steadiness.watching(api, request["addOns"], active):
        faulty = _await_nodes(api, promised)  # A plugin that started meanwhile may offer something else.
        remove_leftovers(api)
        lookup = request["lookup"]
        steady = [name for name in ready if name not in faulty] or ready
        look_up(api, lookup if lookup["node"] in steady or not steady else {**lookup, "node": steady[0]})
        for storage_class in request["classes"]:
            try_volume(api, storage_class, lookup["image"])
    standing.note_verified(api)
    warnings += queues.wind_down(api, request.get("queues", {}))
    warnings += [f"{name} {fault}" for name, fault in faulty.items()]
    for warning in (*warnings, *mixed_drivers(nodes)):
        print(f"{WARNING_PREFIX}{warning}")
    print(f"verified {len(promised) - len(faulty)} nodes" + (f" of {len(promised)}" if faulty else ""))


def await_own_network(request: Request, secrets: Request) -> None:
    api = ApiClient(secrets["kubeconfig"])
    if not holds_within(30, lambda: any(map(is_ready, api.items("/api/v1/nodes")))):
        raise TaskFailed(
            "The control plane is up, and `network.cni` is none, so no pod can start yet.\n"
            "Get access with `gpucluster kubeconfig`, install your pod network, and run again."
        )


def mixed_drivers(nodes: Sequence[Request]) -> Iterator[str]:
    """Warn of pools with several driver versions. A new node gets apt's newest patch, which may differ."""
    pools: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for metadata in (node["metadata"] for node in nodes if not deferred_on(node)):
        if driver := metadata.get("annotations", {}).get(DRIVER):
            pools[metadata["labels"].get(POOL_LABEL, "")][driver].append(metadata["name"])
    for pool, drivers in sorted(pools.items()):
        if len(drivers) > 1:
            found = (
                f"{driver} on {', '.join(names[:_MOST_NAMED])}" for driver, names in sorted(drivers.items())
            )
            yield f"the pool {pool} runs several drivers: {'; '.join(found)}. For one, set `driver.version`."


def _about_deferred(api: ApiClient, node: Request) -> str:
    words = deferred_change(node, workloads_on(api, node["metadata"]["name"]))
    return f"{words}{'' if is_ready(node) else ' It is not Ready.'}"


def _await_nodes(api: ApiClient, promised: Request) -> dict[str, str]:
    """Wait for the nodes. Returns those not waited for: quarantined, deferred, or faulty before this run."""
    started, told = time.monotonic(), ""
    while True:
        nodes = {node["metadata"]["name"]: node for node in api.items("/api/v1/nodes")}
        out = sorted(name for name in promised.keys() & nodes.keys() if standing.is_quarantined(nodes[name]))
        later = {name for name in promised.keys() & nodes.keys() if deferred_on(nodes[name])}
        serving = {name: offers for name, offers in promised.items() if name not in {*out, *later}}
        short = dict(standing.shortfalls(list(nodes.values()), serving))
        found = {
            n: fault for n, fault in short.items() if not standing.failed_before(nodes.get(n), promised[n])
        }
        for name in promised.keys() & nodes.keys():
            if name not in serving:
                standing.unpark(api, nodes[name])
            elif name not in short:
                standing.passes(api, nodes[name], promised[name])
            elif name in found:
                standing.fails(api, nodes[name])
        if not found:
            earlier = "as before this run. Run `gpucluster check`, and mend or park it."
            quarantined = {name: f"is quarantined. See `gpucluster health {name}`." for name in out}
            deferred = {name: _about_deferred(api, nodes[name]) for name in sorted(later)}
            return {name: f"{fault}, {earlier}" for name, fault in short.items()} | deferred | quarantined
        waited = time.monotonic() - started
        silent = {name for name, node in nodes.items() if readiness(node) == "Unknown"}
        if waited > _NODE_PATIENCE or (waited > _SILENCE_PATIENCE and set(found) <= silent):
            lines = [f"{name} {fault}.{troubled_pods(api, name)}" for name, fault in found.items()]
            raise TaskFailed(
                "\n".join([*lines, "Mend this and run again. To go on without a node, park it."])
            )
        reasons = [f"{name}, which {fault}" for name, fault in found.items()]
        if told != (
            told := "; ".join(reasons[:_MOST_NAMED]) + ("; and more" if reasons[_MOST_NAMED:] else "")
        ):
            print(f"waiting for {told}", flush=True)
        time.sleep(0.25 if waited < 30 else 1)
