"""The watcher's verdicts, for Prometheus."""

import json
from collections.abc import Iterator

from ..contract.health import REASONS, NodeHealth

METRICS = {
    "gpucluster_health_watching": "1 while the host's watcher runs.",
    "gpucluster_health_stage": "1 for the stage that the node is in, and 0 for the others.",
    "gpucluster_health_fault": "1 for each present fault, with its device, serial number and verdict.",
}


def as_text(health: NodeHealth, pool: str) -> str:
    lines = []
    for name, samples in zip(METRICS, _samples(health), strict=True):
        lines += [f"# HELP {name} {METRICS[name]}", f"# TYPE {name} gauge"]
        for labels, value in samples:
            listed = (f"{key}={json.dumps(text, ensure_ascii=False)}" for key, text in labels.items())
            lines.append(f"{name}{{{','.join([f'pool={json.dumps(pool)}', *listed])}}} {value:d}")
    return "".join(f"{line}\n" for line in lines)


def _samples(health: NodeHealth) -> Iterator[list[tuple[dict[str, str], bool]]]:
    yield [({}, health["watched"])]
    yield [({"stage": stage}, stage == health["stage"]) for stage in REASONS]
    yield [
        (
            {"device": device["device"], "serial": device["serial"]}
            | {"signal": fault["signal"], "verdict": fault["verdict"], "meaning": fault["meaning"]},
            True,
        )
        for device in health["devices"]
        for fault in device["faults"]
    ]
