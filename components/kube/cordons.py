"""Sets and lifts gpucluster's cordons from outside the node."""

from collections.abc import Callable
from typing import Any

from ..agent.kubernetes.cordons import cordoning, uncordoning
from .client import ApiClient, ApiError


def cordon_for(api: ApiClient, node: str, mark: str, text: str) -> None:
    _patch_as_it_is(api, node, lambda found: cordoning(found, mark, text))


def uncordon_for(api: ApiClient, node: str, mark: str) -> None:
    _patch_as_it_is(api, node, lambda found: uncordoning(found, mark))


def _patch_as_it_is(api: ApiClient, node: str, change_for: Callable[[Any], object]) -> None:
    path = f"/api/v1/nodes/{node}"
    while change := change_for(api.get(path)):
        try:
            api.patch(path, change)
            return
        except ApiError as error:
            if error.status != 409:
                raise
