"""Refuses an edit of the datasets that would hang on a claim in use, or take over a team's own claim."""

from collections.abc import Iterator

from ...config.derived.datasets import DATASET_LABEL, grants
from ...config.model.stack import Stack
from ...config.problems import listed
from ...kube.client import ApiClient


def claim_objections(api: ApiClient, stack: Stack) -> Iterator[str]:
    wanted = {(grant.team, grant.name): grant.volume for grant in grants(stack)}
    volumes = list(api.items("/api/v1/persistentvolumes", labelSelector=DATASET_LABEL))
    claims = [(volume["spec"]["claimRef"], volume["metadata"]["name"]) for volume in volumes]
    present = {(claim["namespace"], claim["name"]): volume for claim, volume in claims}
    for (team, name), volume in present.items():
        if wanted.get((team, name)) != volume and (users := _pods_with(api, team, name)):
            yield (
                f"storage.datasets.{name}: the claim of {team} would be deleted or replaced, and these pods "
                f"have it: {listed(users)}. Undo the edit until they have been deleted."
            )
    for team, name in sorted(wanted.keys() - present.keys()):
        claim = api.find(f"/api/v1/namespaces/{team}/persistentvolumeclaims/{name}")
        if claim and claim["spec"].get("volumeName") != wanted[team, name]:
            yield f"storage.datasets.{name}: {team} has a claim of this name. Give the dataset another name."


def _pods_with(api: ApiClient, namespace: str, claim: str) -> list[str]:
    """Kubernetes keeps a claim for every pod that has a node, also one that has ended."""
    return [
        pod["metadata"]["name"]
        for pod in api.get(f"/api/v1/namespaces/{namespace}/pods")["items"]
        if pod["spec"].get("nodeName")
        and any(
            volume.get("persistentVolumeClaim", {}).get("claimName") == claim
            for volume in pod["spec"].get("volumes", ())
        )
    ]
