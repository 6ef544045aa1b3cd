"""Simulated k8s-rdma-shared-dev-plugin: `rdmaHcaMax` shares of all the adapters that a selector picks."""

import argparse
import json
import sys
from pathlib import Path

from .api import Object
from .pci import Function, scan
from .plugin import Grant, Plugin, serve


def _selected(adapter: Function, selectors: dict[str, list[str]]) -> bool:
    traits = {
        "vendors": [adapter.vendor],
        "deviceIDs": [adapter.model],
        "drivers": [adapter.driver or ""],
        "ifNames": [interface.name for interface in adapter.path.glob("net/*")],
        "linkTypes": ["infiniband" if adapter.pci_class == "0207" else "ether"],
    }
    return all(set(own) & set(selectors[key]) for key, own in traits.items() if selectors.get(key))


def shared_plugin(entry: Object, functions: list[Function], dev: Path = Path("/dev")) -> Plugin:
    selectors = entry.get("selectors") or {"ifNames": entry.get("devices")}
    if not any(selectors.values()):
        sys.exit(f"simulated RDMA plugin: {entry['resourceName']} has neither devices nor selectors")
    nodes = []
    for adapter in functions:
        names = [node.name for node in adapter.path.glob("infiniband_*/u*")]
        # Upstream leaves out an adapter unless it has all of uverbs, umad and rdma_cm.
        if _selected(adapter, selectors) and len(names) == 2 and (dev / "infiniband/rdma_cm").exists():
            nodes += [f"/dev/infiniband/{name}" for name in [*names, "rdma_cm"]]
    shares = [str(index) for index in range(entry["rdmaHcaMax"] if nodes else 0)]
    resource = f"{entry.get('resourcePrefix') or 'rdma'}/{entry['resourceName']}"
    return Plugin(resource, shares, lambda _: Grant(device_nodes=sorted(set(nodes))))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--config-file", type=Path, default="/k8s-rdma-shared-dev-plugin/config.json")
    config = json.loads(parser.parse_args().config_file.read_text())
    serve([shared_plugin(entry, scan()) for entry in config["configList"]])
