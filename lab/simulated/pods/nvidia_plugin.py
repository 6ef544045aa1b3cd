"""Simulated NVIDIA device plugin v0.20.0: whole cards, time slicing and MIG."""

import hashlib
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import yaml

from ..host.nvml import Gpu, container_smi, select
from ..host.runtime import LIBRARY
from . import api, mig
from .api import Object, dig
from .plugin import Grant, Plugin, serve

TOOLKIT_READY = Path("/run/nvidia/validations/toolkit-ready")
CDI_SPECS = Path("/var/run/cdi")
CDI_KIND = "k8s.device-plugin.nvidia.com/gpu"


def visible_gpus() -> list[Gpu]:
    if Path(LIBRARY).exists():
        return [Gpu(**entry) for entry in json.loads(Path(LIBRARY).read_text())]
    print("simulated NVML: no libnvidia-ml in this container. Does the pod use the nvidia runtime?")
    if os.environ.get("FAIL_ON_INIT_ERROR") != "false":
        sys.exit(1)
    return []


def wait_for_toolkit() -> None:
    while not TOOLKIT_READY.exists():
        print("waiting for the validator to prove the container toolkit")
        time.sleep(2)


def offers(gpus: list[Gpu], config: Object, strategy: str, slices: mig.Layout) -> dict[str, list[str]]:
    """Device ids by resource name."""
    if config and config.get("version", "v1") != "v1":
        raise ValueError(f"unknown version: {config['version']}")
    profiles = {tuple(slices.get(str(gpu.index), [])) for gpu in gpus}
    if strategy == "single" and (len({name for own in profiles for name in own or ["whole"]}) > 1):
        raise ValueError("with the MIG strategy single, all devices of a node must have one profile")
    resources: dict[str, list[str]] = {}
    for gpu in gpus:
        own = [] if strategy == "none" else slices.get(str(gpu.index), [])
        for number, profile in enumerate(own):
            name = "gpu" if strategy == "single" else f"mig-{profile.replace('+', '.')}"
            resources.setdefault(f"nvidia.com/{name}", []).append(f"MIG-{gpu.uuid}/{number}/0")
        if not own:
            resources.setdefault("nvidia.com/gpu", []).append(gpu.uuid)
    slicing = dig(config, "sharing", "timeSlicing", default={})
    for entry in slicing.get("resources", []):
        if entry["replicas"] < 2:
            raise ValueError("number of replicas must be >= 2")
        name = entry["name"] if "/" in entry["name"] else f"nvidia.com/{entry['name']}"
        if devices := resources.pop(name, None):
            shared = f"{name}.shared" if slicing.get("renameByDefault") else name
            resources[shared] = [f"{device}::{n}" for device in devices for n in range(entry["replicas"])]
    return resources


def _cdi_device(gpus: list[Gpu], visible: str) -> str:
    """Write a spec that containerd applies under any runtime, provided that it has CDI on."""
    name = hashlib.sha256(visible.encode()).hexdigest()[:12]
    smi = CDI_SPECS / f"simulated-{name}.sh"
    smi.write_text(container_smi(select(gpus, visible)))
    smi.chmod(0o755)
    mount = {"hostPath": str(smi), "containerPath": "/usr/bin/nvidia-smi", "options": ["bind", "ro"]}
    edits = {"mounts": [mount], "env": ["NVIDIA_VISIBLE_DEVICES=void"]}
    devices = [{"name": name, "containerEdits": edits}]
    smi.with_suffix(".json").write_text(
        json.dumps({"cdiVersion": "0.5.0", "kind": CDI_KIND, "devices": devices})
    )
    return f"{CDI_KIND}={name}"


def _allocator(gpus: list[Gpu]) -> Callable[[list[str]], Grant]:
    def allocate(devices: list[str]) -> Grant:
        visible = ",".join(dict.fromkeys(device.partition("::")[0] for device in devices))
        if "cdi" in os.environ.get("DEVICE_LIST_STRATEGY", "envvar"):
            return Grant(cdi_devices=[_cdi_device(gpus, visible)])
        return Grant({"NVIDIA_VISIBLE_DEVICES": visible})

    return allocate


def _plugins(config_file: str | None, slices: mig.Layout) -> list[Plugin]:
    gpus = visible_gpus()
    try:
        config = yaml.safe_load(Path(config_file).read_text()) if config_file else {}
        strategy = os.environ.get("MIG_STRATEGY") or dig(config, "flags", "migStrategy", default="none")
        resources = offers(gpus, config, strategy, slices)
    except (OSError, ValueError, yaml.YAMLError) as error:
        sys.exit(f"simulated NVIDIA device plugin: {error}")
    return [Plugin(name, devices, _allocator(gpus)) for name, devices in resources.items()]


def main() -> None:
    serve(_plugins(os.environ.get("CONFIG_FILE"), {}))


def operand() -> None:
    """With upstream's config manager: a changed label restarts the plugin, a changed ConfigMap does not."""
    wait_for_toolkit()
    name, folder = os.environ["NODE_NAME"], os.environ.get("CONFIG_FILE_SRCDIR")
    running: list[Plugin] = []
    served = None

    def reconcile() -> None:
        nonlocal served
        metadata = api.get(f"{api.NODES}/{name}").get("metadata")
        key = dig(metadata, "labels", "nvidia.com/device-plugin.config") or os.environ.get("DEFAULT_CONFIG")
        layout = dig(metadata, "annotations", mig.LAYOUT, default="{}")
        if (key, layout) == served:
            return
        while running:
            running.pop().stop()
        running.extend(_plugins(f"{folder}/{key}" if folder and key else None, json.loads(layout)))
        for plugin in running:
            plugin.start()
        served = (key, layout)

    api.follow([api.only(api.NODES, name)], reconcile)
