"""Hands teams' namespaces to Kueue, and takes one back once it has no queue and its work has ended."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from ...agent.shared.quantities import count
from ...config.derived.queues import CORES, FLAVOR_LABEL, MANAGED_LABEL, MEMORY, OWNER_LABEL
from ...kube.client import ApiClient, ApiError
from ...kube.workloads import KUEUE_API, is_finished
from . import Request

_LAST_SHARE = "gpucluster-last-share"


def hand_to_kueue(request: Request, secrets: Request) -> None:
    """The label is set here and not by Pulumi, which would remove it under the team's running jobs."""
    api = ApiClient(secrets["kubeconfig"])
    for team in request["teams"]:
        _label(api, team, "true")


def wind_down(api: ApiClient, wanted: Request) -> Iterator[str]:
    """Removes the objects that neither the stack file nor any work needs. Yields warnings.

    `wanted["teams"]` has each team of the stack file, with the flavors in which it has queues.
    """
    teams: Mapping[str, Sequence[str]] = wanted.get("teams", {})
    for quota in api.get("/api/v1/resourcequotas", labelSelector=OWNER_LABEL)["items"] if teams else ():
        if (team := quota["metadata"]["namespace"]) in teams:
            api.delete(f"/api/v1/namespaces/{team}/resourcequotas/{_LAST_SHARE}")
    if api.find(KUEUE_API) is None or not (queues := _ours(api, "clusterqueues")):
        return
    remaining = {(team, flavor) for team, flavors in teams.items() for flavor in flavors}
    present = {_place(queue) for queue in queues}
    for team in {team for team, _ in present}.difference(teams):
        _limit_to_its_share(api, team, [queue for queue in queues if _place(queue)[0] == team])
    for team, flavor in sorted(present - remaining):
        if left := _work_in(api, team, flavor):
            remaining.add((team, flavor))
            yield f"{team} keeps its queue {flavor} until {left} jobs or pods end. A later run removes it."
            continue
        for path in (f"namespaces/{team}/localqueues", "clusterqueues", "cohorts"):
            api.delete(f"{KUEUE_API}/{path}?labelSelector={OWNER_LABEL}%3D{team},{FLAVOR_LABEL}%3D{flavor}")
    for team in {team for team, _ in present} - {team for team, _ in remaining}:
        _label(api, team, None)
    _drop_unused(api, {*wanted.get("kept", ()), *(flavor for _, flavor in remaining)})
    if not remaining:
        yield "no team has a queue now. To remove Kueue, run `helm uninstall kueue -n kueue-system`."


def _place(queue: Request) -> tuple[str, str]:
    return queue["metadata"]["labels"][OWNER_LABEL], queue["metadata"]["labels"][FLAVOR_LABEL]


def _work_in(api: ApiClient, team: str, flavor: str) -> int:
    listed = api.items(f"{KUEUE_API}/namespaces/{team}/workloads")
    return sum(
        not is_finished(item) and item["spec"].get("queueName", "").endswith(f".{flavor}") for item in listed
    )


def _limit_to_its_share(api: ApiClient, team: str, queues: Sequence[Request]) -> None:
    """A namespace outlives its team. Its Deployments go on making pods, which no queue takes any more."""
    hard = Counter[str]()
    for queue in queues:
        for entry in queue["spec"]["resourceGroups"][0]["flavors"][0]["resources"]:
            if not entry["name"].startswith((MEMORY, CORES)):
                hard[f"requests.{entry['name']}"] += count(str(entry["nominalQuota"]))
    quota = {"metadata": {"name": _LAST_SHARE, "labels": {OWNER_LABEL: team}}, "spec": {"hard": dict(hard)}}
    try:
        api.post(f"/api/v1/namespaces/{team}/resourcequotas", quota)
    except ApiError as error:
        if error.status not in (403, 404, 409):  # The namespace is ending or gone, or has this quota.
            raise


def _drop_unused(api: ApiClient, kept: Collection[str]) -> None:
    """`kept` names flavors, and the stack file's topology."""
    needed = set(kept)
    for flavor in _ours(api, "resourceflavors"):
        if (name := flavor["metadata"]["name"]) in kept:
            needed.add(flavor["spec"].get("topologyName"))
        else:
            api.delete(f"{KUEUE_API}/cohorts/{name}")
            api.delete(f"{KUEUE_API}/resourceflavors/{name}")
    for kind in ("topologies", *(() if kept else ("workloadpriorityclasses",))):
        for name in {item["metadata"]["name"] for item in _ours(api, kind)} - needed:
            api.delete(f"{KUEUE_API}/{kind}/{name}")


def _ours(api: ApiClient, kind: str) -> list[Any]:
    return list(api.get(f"{KUEUE_API}/{kind}", labelSelector=OWNER_LABEL)["items"])


def _label(api: ApiClient, team: str, value: str | None) -> None:
    try:
        api.patch(f"/api/v1/namespaces/{team}", {"metadata": {"labels": {MANAGED_LABEL: value}}})
    except ApiError as error:
        if value or error.status != 404:
            raise
