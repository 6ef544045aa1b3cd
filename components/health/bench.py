"""The pods of a burn-in.

They name their node and are privileged, so they need neither the scheduler nor a device plugin. So they also
run on a cordoned node, and reach a card that its plugin has withdrawn.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from ..agent.kubernetes.pods import has_ended
from ..gpu.hami import IGNORED_BY_HAMI
from ..gpu.plugins import RUNTIME_CLASS
from ..verification import nccl_work
from ..verification.sandbox import Sandbox
from . import dcgm

Group = tuple[str, ...]


@dataclass(frozen=True)
class Figure:
    bandwidth: float
    """In GB/s. 0 if the test failed."""
    trouble: str = ""
    has_run: bool = True


class Bench:
    def __init__(self, box: Sandbox, dcgm_image: str, nccl_image: str) -> None:
        self._box, self._dcgm_image, self._nccl_image, self._numbers = box, dcgm_image, nccl_image, count()

    def diagnose(self, nodes: Sequence[str], level: int) -> dict[str, dcgm.Diagnosis]:
        seconds = self._box.patience + dcgm.LONGEST_SECONDS[level]
        container = {"image": self._dcgm_image, "command": dcgm.command(level)}
        started = {node: self._start("dcgm", node, seconds, container, {}) for node in nodes}
        ended = self._await([[name] for name in started.values()], seconds)
        return {
            node: dcgm.parse(self._log(ended[name]))
            if _has_run(ended[name]) and has_ended(ended[name])
            else dcgm.Diagnosis(trouble=self._box.account_of(ended[name]))
            for node, name in started.items()
        }

    def all_reduce(self, groups: Sequence[Group], cards: int, rdma: bool) -> dict[Group, Figure]:
        """Runs NCCL in all groups at once. A group is one node, or two."""
        started = {group: self._start_group(group, cards, rdma and len(group) > 1) for group in groups}
        ended = self._await(list(started.values()), self._box.patience)
        return {group: self._figure([ended[name] for name in names]) for group, names in started.items()}

    def clear(self) -> None:
        """A rank whose peer has failed would keep its cards busy during the next round."""
        self._box.api.delete(f"{self._box.path}/pods")
        self._box.until(lambda: not self._pods())

    def _start_group(self, group: Group, cards: int, rdma: bool) -> list[str]:
        service, names = f"nccl-{next(self._numbers)}", []
        nccl_work.add_service(self._box, service)
        for rank, node in enumerate(group):
            container, spec = nccl_work.rank_of(service, rank, len(group), cards, self._nccl_image, rdma)
            names.append(self._start(service, node, self._box.patience, container, {"job": service}, **spec))
        return names

    def _start(
        self,
        name: str,
        node: str,
        seconds: float,
        container: Mapping[str, Any],
        labels: dict[str, str],
        **spec: Any,
    ) -> str:
        cards = {"NVIDIA_VISIBLE_DEVICES": "all", "NVIDIA_DRIVER_CAPABILITIES": "compute,utility"}
        env = [*container.get("env", ()), *({"name": key, "value": value} for key, value in cards.items())]
        spec |= {
            "nodeName": node,
            "runtimeClassName": RUNTIME_CLASS,
            "tolerations": [{"operator": "Exists"}],
            "terminationGracePeriodSeconds": 1,
            "activeDeadlineSeconds": int(seconds) + 60,
        }
        privileged = {**container, "env": env, "securityContext": {"privileged": True}}
        return self._box.start(name, privileged, {**IGNORED_BY_HAMI, **labels}, **spec)

    def _await(self, jobs: Sequence[Sequence[str]], seconds: float) -> dict[str, Any]:
        """Wait until the pods of each job have ended, or one of them has failed or cannot start."""
        deadline = time.monotonic() + seconds
        while True:
            pods = self._pods()
            ranks = ([pods[name] for name in job] for job in jobs)
            is_over = all(all(map(has_ended, job)) or any(map(_is_hopeless, job)) for job in ranks)
            if is_over or time.monotonic() > deadline:
                return pods
            time.sleep(1)

    def _pods(self) -> dict[str, Any]:
        return {pod["metadata"]["name"]: pod for pod in self._box.api.get(f"{self._box.path}/pods")["items"]}

    def _log(self, pod: Mapping[str, Any]) -> str:
        return self._box.api.text(f"{self._box.path}/pods/{pod['metadata']['name']}/log")

    def _figure(self, ranks: Sequence[Mapping[str, Any]]) -> Figure:
        if unstarted := [pod for pod in ranks if not _has_run(pod)]:
            return Figure(0, self._box.account_of(unstarted[0]), has_run=False)
        if failed := [pod for pod in ranks if pod["status"].get("phase") != "Succeeded"]:
            return Figure(0, self._box.account_of(max(failed, key=has_ended))[-600:])
        figures = [nccl_work.figures_in(self._log(pod)) for pod in ranks]
        return Figure(min(map(min, figures))) if all(figures) else Figure(0, "it printed no figure")


def _states(pod: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    return [container["state"] for container in pod["status"].get("containerStatuses", ())]


def _has_run(pod: Mapping[str, Any]) -> bool:
    return any(
        "running" in state or state.get("terminated", {}).get("reason") not in (None, "StartError")
        for state in _states(pod)
    )


def _is_hopeless(pod: Mapping[str, Any]) -> bool:
    waits_for = {state.get("waiting", {}).get("reason") for state in _states(pod)}
    return pod["status"].get("phase") == "Failed" or bool(
        waits_for & {"ImagePullBackOff", "InvalidImageName"}
    )
