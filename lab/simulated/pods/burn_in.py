"""Simulated `dcgmi diag --json`, in the format of DCGM 4.6, and a simulated NCCL job under torchrun."""

import argparse
import json
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

_DEVICES = Path("/sys/bus/pci/devices")
_DIAGNOSTICS_FAILED = 226
_MASTER_PORT, _NVLINK_GBS = 29500, 450.0


def _cards() -> list[dict[str, str]]:
    """The readings of the cards that the runtime gave this container."""
    seen = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=True).stdout
    folders = [
        path for path in sorted(_DEVICES.glob("*/nvml")) if (path / "uuid").read_text().strip() in seen
    ]
    return [json.loads((folder / "readings").read_text()) for folder in folders]


def dcgmi() -> None:
    parser = argparse.ArgumentParser(prog="dcgmi")
    parser.add_argument("command", choices=["diag"])
    parser.add_argument("--run", choices="1234", required=True)
    parser.add_argument("--json", action="store_true", required=True)
    names, cards = ["software", "memory", "pcie"][: 1 if parser.parse_args().run == "1" else 3], _cards()
    tests: list[dict[str, Any]] = []
    for name in names:
        results: list[dict[str, Any]] = []
        for index, card in enumerate(cards):
            results.append(
                {"entity_group": "GPU", "entity_group_id": 1, "entity_id": index, "status": "Pass"}
            )
            if card.get("dcgm") == name:
                results[-1] |= {
                    "status": "Fail",
                    "warnings": [{"warning": "A simulated error.", "error_id": 1}],
                }
        worst = min(result["status"] for result in results)
        tests.append({"name": name, "results": results, "test_summary": {"status": worst}})
    print(
        json.dumps({"DCGM Diagnostic": {"test_categories": [{"category": "All", "tests": tests}]}}, indent=8)
    )
    sys.exit(_DIAGNOSTICS_FAILED if any(test["test_summary"]["status"] == "Fail" for test in tests) else 0)


def torchrun() -> None:
    """Two ranks meet over the pod network, and the slowest port of the two sets their figure."""
    parser = argparse.ArgumentParser(prog="torchrun")
    for option in ("--nnodes", "--node-rank", "--nproc-per-node"):
        parser.add_argument(option, type=int, required=True)
    parser.add_argument("--master-addr", required=True)
    options, cards = parser.parse_known_args()[0], _cards()
    if len(cards) < options.nproc_per_node:
        sys.exit("CUDA error: invalid device ordinal")
    figure = _NVLINK_GBS * min(int(card.get("nvlinks", 18)) for card in cards) / 18
    if options.nnodes > 1:
        rates = [float(file.read_text().split()[0]) for file in _DEVICES.glob("*/infiniband/*/ports/*/rate")]
        figure = min(rates, default=10) * max(len(rates), 1) / 8
        with _peer(options.node_rank, options.master_addr) as peer:
            peer.sendall(str(figure).encode())
            figure = min(figure, float(peer.recv(64)))
    print(f"bus bandwidth {figure:.2f} GB/s")


def _peer(rank: int, master: str) -> socket.socket:
    if rank == 0:
        return socket.create_server(("", _MASTER_PORT)).accept()[0]
    while True:
        try:
            return socket.create_connection((master, _MASTER_PORT), timeout=30)
        except OSError:
            time.sleep(0.5)
