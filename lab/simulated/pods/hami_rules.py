"""The decisions of simulated HAMi 2.10.0: a node's cards, a pod's admission, and its placement."""

import json
from dataclasses import dataclass

from ..host.nvml import Gpu
from .api import Object, dig

REGISTER = "hami.io/node-nvidia-register"
ALLOCATED, TO_ALLOCATE = "hami.io/vgpu-devices-allocated", "hami.io/vgpu-devices-to-allocate"
ASSIGNED_NODE, BIND_PHASE = "hami.io/vgpu-node", "hami.io/bind-phase"


@dataclass(frozen=True)
class Share:
    card: str
    memory: int
    cores: int


def encode(containers: list[list[Share]]) -> str:
    return "".join("".join(f"{s.card},NVIDIA,{s.memory},{s.cores}:" for s in own) + ";" for own in containers)


def decode(text: str) -> list[list[Share]]:
    entries = [[entry.split(",") for entry in own.split(":") if entry] for own in text.split(";")[:-1]]
    return [[Share(card, int(memory), int(cores)) for card, _, memory, cores in own] for own in entries]


def register(gpus: list[Gpu], settings: Object, node_config: str, node: str) -> list[Object]:
    """The cards of the register annotation. Go reads the keys of `nodeconfig` in any letter case."""
    try:
        entries = json.loads(node_config, object_hook=lambda o: {k.lower(): v for k, v in o.items()})[
            "nodeconfig"
        ]
    except (ValueError, KeyError, TypeError) as error:
        print(f"simulated HAMi: ignoring the node configuration: {error!r}")
        entries = []
    own: Object = next((entry for entry in entries or [] if entry.get("name") == node), {})
    split, memory, cores = (
        own.get(key.lower()) or settings[key]
        for key in ("deviceSplitCount", "deviceMemoryScaling", "deviceCoreScaling")
    )
    left_out = [value for key in ("uuid", "index") for value in dig(own, "filterdevices", key, default=[])]
    common = {"count": int(split), "devcore": int(100 * cores), "mode": "hami-core", "health": True}
    return [
        {"id": gpu.uuid, "index": gpu.index, "type": gpu.name, "devmem": int(gpu.memory * memory), **common}
        for gpu in gpus
        if gpu.uuid not in left_out and gpu.index not in left_out
    ]


def _limit(container: Object, resource: str) -> int | None:
    """The API server writes 3000 as 3k."""
    text = dig(container, "resources", "limits", resource)
    return None if text is None else int(str(text).replace("k", "000").replace("M", "000000"))


def admit(pod: Object, settings: Object) -> list[Object]:
    """The webhook's JSON patch. A ValueError denies the pod."""
    spec, changes, asks = pod["spec"], list[tuple[str, object]](), False
    if spec.get("schedulerName", "default-scheduler") not in ("default-scheduler", settings["schedulerName"]):
        return []
    for index, container in enumerate(spec["containers"]):
        keys = ("resourceName", "resourceMem", "resourceMemPercentage", "resourceCores")
        if any(_limit(container, settings[key]) is not None for key in keys):
            asks = True
            limits = {settings["resourceName"]: "1"} | container["resources"]["limits"]
            changes.append((f"/spec/containers/{index}/resources/limits", limits))
        elif settings["overwriteEnv"]:
            hidden = {"name": "NVIDIA_VISIBLE_DEVICES", "value": "none"}
            changes.append((f"/spec/containers/{index}/env", [*container.get("env", []), hidden]))
    if asks:
        if spec.get("nodeName"):
            raise ValueError("pod has node assigned")
        if any(dig(container, "securityContext", "privileged") for container in spec["containers"]):
            raise ValueError("a privileged container cannot be limited to its share of a GPU")
        changes.append(("/spec/schedulerName", settings["schedulerName"]))
        if settings["runtimeClassName"] and not spec.get("runtimeClassName"):
            changes.append(("/spec/runtimeClassName", settings["runtimeClassName"]))
    return [{"op": "add", "path": path, "value": value} for path, value in changes]


def _share(container: Object, card: Object, settings: Object) -> Share:
    memory, percentage, cores = (
        _limit(container, settings[key]) for key in ("resourceMem", "resourceMemPercentage", "resourceCores")
    )
    if cores is None:
        cores = 100 if memory is None and percentage in (None, 100) else 0
    return Share(card["id"], memory or card["devmem"] * (percentage or 100) // 100, min(cores, 100))


def _fits(share: Share, card: Object, taken: list[Share]) -> bool:
    own = [other for other in taken if other.card == card["id"]]
    cores = sum(other.cores for other in own)
    return bool(
        len(own) < card["count"]
        and sum(other.memory for other in own) + share.memory <= card["devmem"]
        and cores + share.cores <= card["devcore"]
        and cores < card["devcore"]
        and not (own and share.cores == card["devcore"] == 100)
    )


def place(pod: Object, cards: list[Object], taken: list[Share], settings: Object) -> list[list[Share]] | None:
    """Each container's shares on one node, or None if they do not fit."""
    policy = (
        dig(pod, "metadata", "annotations", "hami.io/gpu-scheduler-policy") or settings["gpuSchedulerPolicy"]
    )
    placed: list[list[Share]] = []
    for container in pod["spec"]["containers"]:
        users = [share.card for share in taken]
        ordered = sorted(cards, key=lambda card: users.count(card["id"]), reverse=policy == "binpack")
        offers = [(_share(container, card, settings), card) for card in ordered]
        count = _limit(container, settings["resourceName"]) or 0
        placed.append([share for share, card in offers if _fits(share, card, taken)][:count])
        if len(placed[-1]) < count:
            return None
        taken = taken + placed[-1]
    return placed
