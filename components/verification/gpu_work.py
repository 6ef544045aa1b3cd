"""Starts a pod or a VM with a GPU in each pool.

If no GPU is free, the test is skipped and nothing is evicted.
"""

import re
from collections.abc import Iterator
from typing import Any

from ..config.derived.offers import gpu_pools
from ..config.model.inventory import Node
from ..config.model.stack import Stack
from ..config.modes import mode_of
from ..config.modes.hami import SLICE_MIB
from ..gpu.hami import IGNORED_BY_HAMI
from ..gpu.plugins import RUNTIME_CLASS
from ..kube.usage import Cluster
from .results import Check, Result
from .sandbox import Sandbox

_QUERY = ["nvidia-smi", "--query-gpu=name,memory.total", "--format=csv,noheader,nounits"]
_NO_ROOM = re.compile(r"Insufficient (cpu|memory)|Too many pods")


class PoolWork:
    def __init__(self, box: Sandbox, stack: Stack, pool: str, only: str | None = None) -> None:
        """With `only`, the work goes to that node of the pool."""
        self.box, self.stack, self.pool = box, stack, pool
        mode, gpu = mode_of(stack, stack.pools[pool]), stack.pools[pool].gpu
        assert mode and gpu, "only GPU pools get work"
        self.mode, self.gpu, self.resource = mode, gpu, gpu_pools(stack)[pool].gpu
        self.nodes = [node for node in stack.nodes if node.pool_name == pool and not node.parked]
        self.nodes = [node for node in self.nodes if only in (None, node.name)]
        self.subject = only or pool
        self.for_vms, self.beside = mode.for_vms, gpu_pools(stack)[pool].beside if mode.for_vms else ()
        self.labels = {} if mode.scheduled_by_hami else IGNORED_BY_HAMI

    def run(self, cluster: Cluster, image: str) -> Iterator[Result]:
        sliced = self.mode.scheduled_by_hami and self.gpu.sharing != "exclusive"
        check = Check("VM" if self.for_vms else "GPU pod", self.subject)
        checks = [check, Check("HAMi slice", self.subject)] if sliced else [check]
        if obstacle := self._obstacle(check, cluster):
            yield obstacle
            yield from (other.skipped(obstacle.found) for other in checks[1:])
            return
        placement = self.box.placement([cluster.nodes[node.name] for node in self._with_room(cluster)])
        if self.for_vms:
            yield self._machine(check, placement)
            return
        result = self._pod(check, placement, image)
        yield result
        if sliced:
            yield judge_slice(checks[1], result)

    def _with_room(self, cluster: Cluster) -> list[Node]:
        needed = SLICE_MIB if self.mode.scheduled_by_hami else 1
        usable = (node for node in self.nodes if cluster.takes_work(node.name))
        return [
            node
            for node in usable
            if cluster.usage(node, self.resource).room >= needed
            and not any(cluster.is_all_taken(node.name, name) for name in self.beside)
        ]

    def _obstacle(self, check: Check, cluster: Cluster) -> Result | None:
        usable = [node for node in self.nodes if cluster.takes_work(node.name)]
        if not usable:
            return check.skipped(
                "none of its nodes takes work" if self.subject == self.pool else "it takes no work"
            )
        if not any(cluster.usage(node, self.resource).cards for node in usable):
            return check.failed(
                f"no node offers {self.resource}", "Its device plugin is down.", "gpucluster check"
            )
        return None if self._with_room(cluster) else check.skipped("its GPUs are busy")

    def _unplaced(self, check: Check, account: str, cause: str, command: str) -> Result:
        """The result for a pod or VM that got no node.

        Someone may have taken the last free GPU since the cluster was read.
        """
        if _NO_ROOM.search(account) or not self._with_room(Cluster(self.box.api)):
            return check.skipped("its GPUs or their nodes are busy")
        return check.failed(account, cause, command)

    def _pod(self, check: Check, placement: dict[str, Any], image: str) -> Result:
        container = {
            "image": image,
            "command": _QUERY,
            "env": [{"name": "NVIDIA_DRIVER_CAPABILITIES", "value": "compute,utility"}],
            "resources": {"limits": self.mode.probe_limits(self.stack, self.gpu)},
        }
        name = self.box.start(self.pool, container, self.labels, runtimeClassName=RUNTIME_CLASS, **placement)
        succeeded, account = self.box.finish(name)
        node = self.box.pod(name)["spec"].get("nodeName")
        # HAMi's library prints lines of its own.
        cards = re.findall(r"^[^\[\n].*, *(?:\d+|\[.*\])$", account, re.MULTILINE)
        if succeeded and len(cards) == 1:
            return check.passed(f"on {node}: {cards[0]}")
        if not node:
            cause = "Its scheduler is down, or finds no card."
            return self._unplaced(check, account, cause, "kubectl get pods --all-namespaces -o wide")
        found = f"it asked for one card and saw {len(cards)}" if succeeded else account
        cause = "The image cannot be pulled, or the node's driver or NVIDIA runtime is broken."
        return check.failed(f"on {node}: {found}", cause, "gpucluster check")

    def _machine(self, check: Check, placement: dict[str, Any]) -> Result:
        """Starts a VM, which needs no disk.

        Only the phase `Running` proves that QEMU has opened the devices.
        """
        devices = {"gpus": [{"name": "gpu", "deviceName": self.resource}], "autoattachPodInterface": False}
        if self.beside:
            devices["hostDevices"] = [
                {"name": f"device-{n}", "deviceName": name} for n, name in enumerate(self.beside)
            ]
        domain = {"resources": {"requests": {"memory": "256Mi"}}, "devices": devices}
        machine = {"apiVersion": "kubevirt.io/v1", "kind": "VirtualMachineInstance"}
        path = f"/apis/kubevirt.io/v1/namespaces/{self.box.namespace}/virtualmachineinstances"
        body = {**machine, "metadata": {"name": self.subject}, "spec": {"domain": domain, **placement}}
        self.box.api.post(path, body)

        def status() -> Any:
            return self.box.api.get(f"{path}/{self.subject}").get("status", {})

        self.box.until(lambda: status().get("phase") in ("Running", "Succeeded", "Failed"))
        found = status()
        if found.get("phase") == "Running":
            return check.passed(
                f"Running on {found.get('nodeName')} with {', '.join([self.resource, *self.beside])}"
            )
        said = " ".join(entry.get("message", "") for entry in found.get("conditions", ()))
        account = f"it is {found.get('phase', 'not taken up')}. {said} {self.box.warnings(self.subject)}"
        cause = (
            "KubeVirt's controller or handler is down, the device is not permitted, or the host lacks KVM."
        )
        command = "kubectl -n kubevirt get pods -o wide"
        if found.get("phase") in ("Scheduled", "Succeeded", "Failed"):
            cause = "QEMU could not open a device, or the node's virt-handler is down."
            command = "kubectl -n kubevirt logs -l kubevirt.io=virt-handler --tail=50"
        if found.get("phase") != "Scheduling":
            return check.failed(account, cause, command)
        return self._unplaced(check, account, cause, command)


def judge_slice(check: Check, pod: Result) -> Result:
    if pod.outcome != "passed":
        return check.skipped("its pod did not run")
    if (seen := pod.found.rpartition(",")[2].strip()) == str(SLICE_MIB):
        return check.passed(f"it sees {seen} MiB")
    cause = "HAMi's library was not loaded into the pod. An image without glibc does not load it."
    command = "kubectl -n hami-system logs -l app.kubernetes.io/component=hami-device-plugin"
    return check.failed(f"it asked for {SLICE_MIB} MiB and sees {seen}", cause, command)
