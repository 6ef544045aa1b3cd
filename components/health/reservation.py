"""Keeps work off the nodes that are being tested."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..agent.contract.health import FAILED_TEST, REPAIRING, TESTING, stage_of
from ..agent.kubernetes import pods
from ..agent.kubernetes.cordons import CHANGING, UNDER_TEST, marks_of
from ..kube.client import ApiClient, is_ready
from ..kube.cordons import cordon_for, uncordon_for

_MARGIN = 300


class Reservation:
    def __init__(self, api: ApiClient) -> None:
        self._api = api
        self._nodes: list[str] = []

    def take(self, name: str, seconds: float) -> str | None:
        """Returns why the node cannot be tested now."""
        node = self._api.find(f"/api/v1/nodes/{name}")
        if not node or not is_ready(node):
            return "it is not Ready"
        if stage_of(node) in (REPAIRING, TESTING) or {CHANGING, UNDER_TEST} & marks_of(node).keys():
            return "it is being repaired, changed or tested"
        if users := self._users(name):
            return users
        self._nodes.append(name)
        self._renew(name, seconds)
        if users := self._users(name):  # A job may have come before the cordon.
            self.give_back(name)
        return users

    def renew(self, seconds: float) -> None:
        for name in self._nodes:
            self._renew(name, seconds)

    def fail(self, name: str, why: str) -> None:
        """The node's watcher quarantines it, and only then lifts this cordon."""
        self._api.patch(f"/api/v1/nodes/{name}", {"metadata": {"annotations": {FAILED_TEST: why[:1000]}}})
        self._nodes.remove(name)

    def give_back(self, *names: str) -> None:
        for name in names or list(self._nodes):
            self._nodes.remove(name)
            uncordon_for(self._api, name, UNDER_TEST)

    def _renew(self, name: str, seconds: float) -> None:
        cordon_for(self._api, name, UNDER_TEST, f"{time.time() + seconds + _MARGIN:.0f}")

    def _users(self, name: str) -> str | None:
        listed = self._api.get("/api/v1/pods", fieldSelector=f"spec.nodeName={name}")["items"]
        users = [pod for pod in listed if not pods.has_ended(pod) and pods.has_a_device(pod)]
        return f"its devices are in use by {pods.names(users[:5])}" if users else None


@contextmanager
def reservation(api: ApiClient) -> Iterator[Reservation]:
    reserved = Reservation(api)
    try:
        yield reserved
    finally:
        reserved.give_back()
