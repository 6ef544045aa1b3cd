"""Hands teams' namespaces to Kueue, and takes one back once it has no queue and its work has ended."""

from collections.abc import Collection, Iterator
from typing import Any

from ...config.derived.queues import MANAGED_LABEL, OWNER_LABEL
from ...kube.client import ApiClient, ApiError
from ...kube.workloads import KUEUE_API, is_finished
from . import Request


def hand_to_kueue(request: Request, secrets: Request) -> None:
    """The label is set here and not by Pulumi, which would remove it under the team's running jobs."""
    api = ApiClient(secrets["kubeconfig"])
    for team in request["teams"]:
        _label(api, team, "true")


def wind_down(api: ApiClient, queued: Collection[str], kept: Collection[str]) -> Iterator[str]:
    """Removes the objects that neither the stack file nor any work needs. Yields warnings.

    `kept` names the flavors and the topology of the stack file.
    """
    if api.find(KUEUE_API) is None or not (queues := _ours(api, "clusterqueues")):
        return
    busy = []
    for team in sorted({queue["metadata"]["labels"][OWNER_LABEL] for queue in queues}.difference(queued)):
        work = f"{KUEUE_API}/namespaces/{team}/workloads"
        if left := [item for item in api.get(work)["items"] if not is_finished(item)]:
            busy.append(team)
            yield f"{team} keeps its queue until {len(left)} jobs or pods end. A later run removes it."
            continue
        _label(api, team, None)
        for path in (f"namespaces/{team}/localqueues", "clusterqueues", "cohorts"):
            api.delete(f"{KUEUE_API}/{path}?labelSelector={OWNER_LABEL}%3D{team}")
    if not busy:
        _drop_unused(api, kept)
    if not (queued or busy):
        yield "no team has a queue now. To remove Kueue, run `helm uninstall kueue -n kueue-system`."


def _drop_unused(api: ApiClient, kept: Collection[str]) -> None:
    """Kueue's finalizers keep a flavor or a topology for as long as a queue uses it."""
    for kind in ("resourceflavors", "topologies", *(() if kept else ("cohorts", "workloadpriorityclasses"))):
        for name in {item["metadata"]["name"] for item in _ours(api, kind)}.difference(kept):
            api.delete(f"{KUEUE_API}/{kind}/{name}")


def _ours(api: ApiClient, kind: str) -> list[Any]:
    return list(api.get(f"{KUEUE_API}/{kind}", labelSelector=OWNER_LABEL)["items"])


def _label(api: ApiClient, team: str, value: str | None) -> None:
    try:
        api.patch(f"/api/v1/namespaces/{team}", {"metadata": {"labels": {MANAGED_LABEL: value}}})
    except ApiError as error:
        if value or error.status != 404:
            raise
