"""Runs an NCCL all-reduce between two idle nodes of an `rdma` pool, and checks it against a pass mark."""

import re
from typing import Any

from ..config.derived.offers import RDMA_RESOURCE
from ..gpu.plugins import RUNTIME_CLASS
from ..kube.usage import Cluster
from .gpu_work import PoolWork
from .results import Check, Result
from .sandbox import Sandbox

# Bus bandwidth as nccl-tests defines it: the bytes per second, times 2(n-1)/n.
_PROGRAM = """
import os, time, torch, torch.distributed as nccl
torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
nccl.init_process_group("nccl")
n, block, times = nccl.get_world_size(), torch.zeros(2**28, device="cuda"), []
for _ in range(25):
    began = time.perf_counter()
    nccl.all_reduce(block)
    torch.cuda.synchronize()
    times.append(time.perf_counter() - began)
print(f"bus bandwidth {block.nbytes / sorted(times)[12] * 2 * (n - 1) / n / 1e9:.2f} GB/s")
nccl.destroy_process_group()
"""


def try_nccl(work: PoolWork, cluster: Cluster, image: str, mark: float) -> Result:
    check, box, gpu = Check("NCCL", work.pool), work.box, work.gpu
    if not (work.mode.whole_cards or work.mode.scheduled_by_hami):
        return check.skipped("it needs whole cards")
    idle = [
        node.name
        for node in work.nodes
        if cluster.takes_work(node.name) and cluster.usage(node, work.resource).cards == [0] * gpu.count
    ][:2]
    if len(idle) < 2:
        return check.skipped("it has no two nodes whose GPUs are all free")
    service = f"nccl-{work.pool}"[:63].rstrip("-")
    add_service(box, service)
    pods = []
    for rank, node in enumerate(idle):
        container, spec = rank_of(service, rank, len(idle), gpu.count, image, rdma=True)
        container["resources"] = {"limits": {work.resource: gpu.count, RDMA_RESOURCE: 1}}
        spec |= box.placement([cluster.nodes[node]]) | {"runtimeClassName": RUNTIME_CLASS}
        pods.append(box.start(service, container, {**work.labels, "job": service}, **spec))
    return judge(check, " and ".join(idle), *box.finish(pods[0]), mark)


def add_service(box: Sandbox, name: str) -> None:
    """By this Service, the pods with the label `job: NAME` find rank 0."""
    spec = {"clusterIP": "None", "publishNotReadyAddresses": True, "selector": {"job": name}}
    box.api.post(f"{box.path}/services", {"metadata": {"name": name}, "spec": spec})


def rank_of(
    service: str, rank: int, nodes: int, cards: int, image: str, rdma: bool
) -> tuple[dict[str, Any], dict[str, Any]]:
    """One node's container, and what its pod needs."""
    launch = ["torchrun", f"--nnodes={nodes}", f"--node-rank={rank}", f"--nproc-per-node={cards}"]
    master = f"rank-0.{service}" if nodes > 1 else "127.0.0.1"
    container = {
        "image": image,
        "command": [*launch, f"--master-addr={master}", "--no-python", "python", "-c", _PROGRAM],
        # Fail rather than fall back on TCP.
        "env": [{"name": "NCCL_NET", "value": "IB"}] if rdma else [],
        "volumeMounts": [{"name": "shared", "mountPath": "/dev/shm"}],
    }
    volumes = [{"name": "shared", "emptyDir": {"medium": "Memory"}}]
    return container, {"hostname": f"rank-{rank}", "subdomain": service, "volumes": volumes}


def figures_in(log: str) -> list[float]:
    return [float(figure) for figure in re.findall(r"bus bandwidth ([0-9]+\.?[0-9]*) GB/s", log)]


def judge(check: Check, between: str, succeeded: bool, account: str, mark: float) -> Result:
    figures = figures_in(account)
    if not (succeeded and figures):
        cause = "The image is slow to pull (see --timeout), or InfiniBand is down between them."
        return check.failed(f"{between}: {account[-600:]}", cause, "ibstat, on both hosts")
    found = f"{min(figures):g} GB/s between {between}, against a mark of {mark:g}"
    if min(figures) >= mark:
        return check.passed(found)
    return check.failed(found, "A link is down or slow, or GPUDirect is off.", "ibstat; lsmod | grep peermem")
