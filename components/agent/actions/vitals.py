"""A node's timestamps and metrics, for `gpucluster status` and as a file for Prometheus."""

import json
import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ..contract.host_spec import HostSpec
from ..contract.requests import NodeRequest
from ..copies import holding, names, receiver, sending
from ..core.errors import Refusal
from ..core.host import METRICS_DIR, METRICS_FILE, Host
from ..core.ownership import check_owner
from ..core.record import load_record, stored_spec
from ..health import metrics, summary
from ..kubernetes import card_usage, pods, snapshots
from ..kubernetes.api import as_kubelet
from ..shared import quantities
from ..steps.nvidia import facts, faults
from ..system import pci
from . import certificates

METRICS = {
    "gpucluster_node_info": "The node's pool, as a label.",
    "gpucluster_written_timestamp_seconds": "When the host wrote these figures.",
    "gpucluster_gpus_expected": "Cards that the stack file gives the node.",
    "gpucluster_gpus_present": "Cards of that model that answer on the PCI bus and, for containers, work.",
    "gpucluster_devices_promised": "GPU resources that the node's mode promises.",
    "gpucluster_devices_offered": "GPU resources that the node offers.",
    "gpucluster_devices_requested": "GPU resources that its pods hold.",
    "gpucluster_certificate_expiry_timestamp_seconds": "When the control plane's first certificate expires.",
    "gpucluster_snapshot_timestamp_seconds": "The latest scheduled snapshot of etcd, or else their start.",
    "gpucluster_snapshot_interval_seconds": "The time between scheduled snapshots.",
    "gpucluster_backup_timestamp_seconds": "When `gpucluster backup` last read this control plane.",
    "gpucluster_zfs_used_bytes": "Space that the ZFS pool's datasets use.",
    "gpucluster_zfs_available_bytes": "Space left for them.",
}
TEAM_CARDS = "gpucluster_team_cards"
_MIG_SLICE = re.compile(r"nvidia\.com/mig-(\d+)g")


def read(host: Host, request: NodeRequest) -> dict[str, Any]:
    record = load_record(host)
    check_owner(host, record, request["cluster"], request["node"])
    driver, spec = facts.loaded(host), stored_spec(host)
    faulty = faults.of_cards(host, spec["nvidiaCards"]["device"], 15) if "nvidiaCards" in spec else {}
    return {
        "driver": driver.version if driver else None,
        "cardFaults": list(faulty.values()),
        "health": summary.of_host(host, record.node) if "health" in spec else None,
        "heldCopies": receiver.held(host.path(holding.folder(record.authority))),
        **dict(_dates(host, spec)),
        **dict(_copying(host, spec)),
    }


def write_metrics(host: Host, spec: HostSpec) -> None:
    """Write the metrics file. A metric that cannot be read is left out, and the others are still written."""
    settings, dates = spec["metrics"], dict(_dates(host, spec))
    node, running = _from_the_api(host, spec)
    figures = {
        "written_timestamp_seconds": time.time(),
        "certificate_expiry_timestamp_seconds": dates.get("certificatesExpire"),
        "backup_timestamp_seconds": dates.get("backup"),
        **dict(_gpus(host, spec, node, running)),
        **dict(_zfs(host, spec)),
    }
    if "snapshots" in spec:
        figures["snapshot_timestamp_seconds"] = dates.get("snapshot") or _installed(host, "snapshots")
        figures["snapshot_interval_seconds"] = spec["snapshots"]["everySeconds"]
    labels = f"{{pool={json.dumps(settings['pool'])},mode={json.dumps(settings['mode'])}}}"
    samples = {f"gpucluster_{name}": value for name, value in {"node_info": 1, **figures}.items()}
    text = "".join(
        f"# HELP {name} {METRICS[name]}\n# TYPE {name} gauge\n{name}{labels} {value:.0f}\n"
        for name, value in samples.items()
        if value is not None
    )
    if node and (teams := _cards_by_team(node, running, spec)):
        text += f"# HELP {TEAM_CARDS} Cards that each namespace's pods hold.\n# TYPE {TEAM_CARDS} gauge\n"
        text += "".join(f'{TEAM_CARDS}{labels[:-1]},team="{team}"}} {n:.4g}\n' for team, n in teams.items())
    if "health" in spec:
        text += metrics.as_text(summary.of_host(host, spec["node"]["name"]), settings["pool"])
    host.write(f"{METRICS_DIR}/{METRICS_FILE}", text)


def _dates(host: Host, spec: HostSpec) -> Iterator[tuple[str, float]]:
    if "certificates" in spec:
        with suppress(Refusal):
            yield "certificatesExpire", time.time() + certificates.seconds_left(host)
    if "snapshots" in spec and (files := snapshots.scheduled(host, spec)):
        yield "snapshot", files[-1].stat().st_mtime
    if host.exists(snapshots.LAST_BACKUP):
        yield "backup", host.path(snapshots.LAST_BACKUP).stat().st_mtime


def _copying(host: Host, spec: HostSpec) -> Iterator[tuple[str, Any]]:
    if "snapshots" in spec:
        yield "snapshotsSince", _installed(host, "snapshots")
        copies = names.among(file.name + names.SUFFIX for file in snapshots.scheduled(host, spec))
        yield "snapshotTimes", list(map(names.time_of, copies))
    if "copies" in spec:
        yield "copying", sending.last_outcome(host) | {"since": _installed(host, "copies")}


def _installed(host: Host, job: str) -> float:
    timer = host.path(f"/etc/systemd/system/gpucluster-{job}.timer")
    return timer.stat().st_mtime if timer.exists() else 0


def _gpus(host: Host, spec: HostSpec, node: Any, running: list[pods.Pod]) -> Iterator[tuple[str, float]]:
    if not (gpu := spec["metrics"].get("gpu")):
        return
    cards = [device for device in pci.devices(host) if device.is_nvidia_gpu and device.id == gpu["device"]]
    yield "gpus_expected", gpu["count"]
    faulty = faults.of_cards(host, gpu["device"], patience=15) if "nvidiaCards" in spec else {}
    yield "gpus_present", sum(pci.answers(host, card) and card.address not in faulty for card in cards)
    if node:
        if gpu["promised"]:
            yield "devices_promised", gpu["promised"]
        yield "devices_offered", _offered(node, gpu["resource"])
        yield "devices_requested", sum(pods.held(pod, gpu["resource"]) for pod in running)


def _from_the_api(host: Host, spec: HostSpec) -> tuple[Any, list[pods.Pod]]:
    """A GPU host's Node and pods, or nothing while the API does not answer."""
    if "gpu" not in spec["metrics"]:
        return None, []
    api, name = as_kubelet(host), spec["node"]["name"]
    node = api.ask("GET", f"/api/v1/nodes/{name}")
    listed = api.ask("GET", f"/api/v1/pods?fieldSelector=spec.nodeName%3D{name}&resourceVersion=0")
    return (node.json(), listed.json()["items"]) if node.status == listed.status == 200 else (None, [])


def _offered(node: Any, resource: str) -> int:
    return quantities.count(node["status"]["allocatable"].get(resource, "0"))


def _cards_by_team(node: Any, running: list[pods.Pod], spec: HostSpec) -> dict[str, float]:
    """A slice or a share counts as its part of a card. MIG slices are weighed by their compute units."""
    gpu = spec["metrics"]["gpu"]
    if of_hami := card_usage.of_hami(node, running, _offered(node, gpu["resource"])).by_namespace:
        return of_hami
    offered = node["status"]["allocatable"]
    slices = {name: int(found[1]) for name in offered if (found := _MIG_SLICE.match(name))}
    weights = slices if gpu["resource"] in slices else {gpu["resource"]: 1}
    whole = sum(_offered(node, name) * weight for name, weight in weights.items())
    whole = whole if len(weights) > 1 else (gpu["promised"] * weights[gpu["resource"]] or whole)
    held = Counter[str]()
    for pod in running:
        held[pod["metadata"]["namespace"]] += sum(
            pods.held(pod, name) * each for name, each in weights.items()
        )
    return {team: units * gpu["count"] / whole for team, units in held.items() if units and whole}


def _zfs(host: Host, spec: HostSpec) -> Iterator[tuple[str, float]]:
    if "zfs" in spec:
        listed = host.attempt("zfs", "list", "-Hp", "-o", "used,available", spec["zfs"]["pool"], timeout=30)
        yield from zip(
            ("zfs_used_bytes", "zfs_available_bytes"), map(int, listed.stdout.split()), strict=False
        )
