"""Removes the Nodes and etcd members that have left the stack file, and drains the parked nodes."""

import json
from collections.abc import Callable, Sequence
from functools import partial

from ...agent.contract import requests
from ...agent.contract.health import LIMITS_ANNOTATION, ROLL_PATH
from ...agent.core.report import WARNING_PREFIX
from ...agent.kubernetes import pods
from ...agent.kubernetes.cordons import LEAVING, PARKED, marks_of
from ...kube.client import ApiClient
from ...kube.cordons import cordon_for, uncordon_for
from ..membership import removed
from ..membership.departures import Departure, class_objections, departures, node_objections, workloads_on
from ..node_metadata import ROLE_LABEL
from . import Request, TaskFailed, rollouts
from .drain import drain, is_silent


def reconcile(request: Request, secrets: Request) -> None:
    api = ApiClient(secrets["kubeconfig"])
    present = list(api.items("/api/v1/nodes", labelSelector=ROLE_LABEL))
    removed.admit(api, request["nodes"])
    for node in present:
        if node["metadata"]["name"] in request["nodes"]:
            _call_off_departure(api, node)
    _limit_quarantines(api, request)
    leaving = _begin_departures(api, present, request)
    parked = [node["metadata"]["name"] for node in present]
    parked = [name for name in parked if request["nodes"].get(name, {}).get("parked")]
    rollouts.widen_for_every_node(api, len(parked))
    # Remove empty nodes first, so that they do not wait for another node's jobs.
    in_order = sorted(leaving, key=lambda departure: bool(departure.jobs or departure.machines))
    _try_each(
        [partial(_park, api, name, request) for name in parked]
        + [partial(_remove, api, departure, request, secrets) for departure in in_order]
    )


def _begin_departures(api: ApiClient, present: Sequence[Request], request: Request) -> list[Departure]:
    """Cordons the Nodes that are leaving. If one of them may not be removed, none is removed."""
    leaving = departures(api, present, request)
    objections = [*node_objections(leaving, request), *class_objections(api, request)]
    if leaving and not objections:
        for departure in leaving:
            cordon_for(api, departure.name, LEAVING, "true")
        leaving = departures(api, present, request)  # A job may have come before the cordon.
        if objections := node_objections(leaving, request):
            for departure in leaving:
                _call_off_departure(api, api.get(f"/api/v1/nodes/{departure.name}"))
    if objections:
        raise TaskFailed("\n".join([*objections, "No node was drained, and nothing was removed."]))
    return leaving


def _call_off_departure(api: ApiClient, node: Request) -> None:
    """A node that someone else cordoned lacks the annotation, and stays cordoned."""
    if LEAVING in marks_of(node):
        uncordon_for(api, node["metadata"]["name"], LEAVING)


def _limit_quarantines(api: ApiClient, request: Request) -> None:
    """A node that is parked or removed gives its place to the next one with a fault."""
    if roll := api.find(ROLL_PATH):
        counted = {name for name, node in request["nodes"].items() if not node["parked"]}
        limits = {LIMITS_ANNOTATION: json.dumps(request["mostQuarantined"])}
        gone = dict.fromkeys(roll.get("data", {}).keys() - counted)
        api.patch(ROLL_PATH, {"metadata": {"annotations": limits}, "data": gone})


def _try_each(actions: Sequence[Callable[[], None]]) -> None:
    """Try every action, so that a node that cannot be drained does not block the others."""
    failures = []
    for action in actions:
        try:
            action()
        except TaskFailed as failure:
            failures.append(str(failure))
    if failures:
        raise TaskFailed("\n".join(failures))


def _remove(api: ApiClient, departure: Departure, request: Request, secrets: Request) -> None:
    name = departure.name
    print(f"{name}: draining", flush=True)
    drain(api, name, request["drainSeconds"], request["evictJobs"])
    silent = is_silent(api, name)
    removed.bar(api, name)
    if departure.role == "control-plane":
        _remove_etcd_member(name, request["hosts"], secrets["keys"])
    api.delete(f"/api/v1/nodes/{name}")
    print(f"{name}: removed", flush=True)
    if silent:
        print(f"{WARNING_PREFIX}{name} was silent. Unless SSH can still reset it, reinstall it.")


def _park(api: ApiClient, name: str, request: Request) -> None:
    """Cordon and drain the node. It keeps its labels, and returns once its host has caught up."""
    machines = list(filter(pods.is_machine, workloads_on(api, name)))
    if machines and not is_silent(api, name):
        raise TaskFailed(
            f"{name} runs virtual machines, which a drain would kill: {pods.names(machines)}. "
            "Stop or migrate them, and run again. Nothing was changed on this node."
        )
    reason = request["nodes"][name]["parked"]
    note = "true" if reason is True else reason
    change = {"metadata": {"annotations": {PARKED: note}}, "spec": {"unschedulable": True}}
    api.patch(f"/api/v1/nodes/{name}", change)
    drain(api, name, request["drainSeconds"], request["evictJobs"])


def _remove_etcd_member(member: str, control_planes: Request, keys: list[str]) -> None:
    from .hosts import ask_each, failures  # Imported late, as SSH is slow to import.

    tried = []
    for name, login in control_planes.items():
        failure = failures(
            ask_each(
                {name: login},
                keys,
                requests.REMOVE_ETCD_MEMBER,
                lambda node: requests.EtcdMemberRequest(node=node, member=member),
            )
        )
        if not failure:
            return
        tried.append(failure)
    raise TaskFailed(
        "\n".join([*tried, f"{member} is drained, and still a member. Run again once etcd is healthy."])
    )
