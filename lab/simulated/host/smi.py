"""A simulated nvidia-smi."""

import argparse
import json
import sys
from pathlib import Path

from .nvml import FABRIC_MARK, PERSISTENCE_MARK, RESET_MARKS, Gpu, NvmlError, find_gpus, listing


def readings(gpu: Gpu, root: Path) -> dict[str, str]:
    return dict(json.loads((root / f"sys/bus/pci/devices/{gpu.address}/nvml/readings").read_text()))


def fields(gpu: Gpu, root: Path) -> dict[str, str]:
    # Cards before Hopper do not report on the fabric, even on a board with switches.
    on_fabric = gpu.architecture == "Hopper" and any(root.glob("sys/bus/pci/drivers/nvidia-nvswitch/*:*"))
    trained = (root / FABRIC_MARK).exists()
    return {
        "index": str(gpu.index),
        "name": gpu.name,
        "uuid": gpu.uuid,
        "driver_version": gpu.driver,
        "pci.bus_id": gpu.address.upper().zfill(16),
        "pci.device_id": f"0x{gpu.model.upper()}10DE",
        "memory.total": f"{gpu.memory} MiB",
        "memory.free": f"{gpu.memory} MiB",
        "memory.used": "0 MiB",
        "persistence_mode": "Enabled" if (root / PERSISTENCE_MARK).exists() else "Disabled",
        "temperature.gpu": "[GPU requires reset]" if (root / RESET_MARKS / gpu.address).exists() else "30",
        "mig.mode.current": "Disabled" if gpu.mig else "[N/A]",
        "fabric.state": ("Completed" if trained else "In Progress") if on_fabric else "N/A",
        "fabric.status": "Success" if on_fabric and trained else "N/A",
        "serial": str(int(gpu.uuid[4:12], 16)).zfill(13),
        "pstate": "P0",
        "gpu_recovery_action": "None",
        "ecc.errors.uncorrected.volatile.total": "0",
        "remapped_rows.pending": "No",
        "remapped_rows.failure": "No",
        "clocks_throttle_reasons.hw_slowdown": "Not Active",
        "pcie.link.width.current": "16",
        "pcie.link.width.max": "16",
    } | readings(gpu, root)


def nvlinks(gpus: list[Gpu], root: Path) -> str:
    """Only the cards of a board with switches have links here."""
    if not any(root.glob("sys/bus/pci/drivers/nvidia-nvswitch/*:*")):
        return ""
    lines = []
    for gpu, title in zip(gpus, listing(gpus).splitlines(), strict=True):
        up = int(readings(gpu, root).get("nvlinks", 18))
        lines += [title, *(f"\t Link {n}: {'26.562 GB/s' if n < up else '<inactive>'}" for n in range(18))]
    return "\n".join(lines)


def query(cards: list[dict[str, str]], names: list[str], style: list[str]) -> str:
    keys = [
        name if name in cards[0] else name.removeprefix("gpu_").replace("bus_id", "pci.bus_id")
        for name in names
    ]
    if unknown := [key for key in keys if key not in cards[0]]:
        raise NvmlError(f'Field "{unknown[0]}" is not a valid field to query.', 2)
    if "csv" not in style:
        raise NvmlError("\"--format=\" switch is missing. Please run 'nvidia-smi -h' for help.", 2)
    unit = " MiB" if "nounits" in style else ""
    rows = [[card[key].removesuffix(unit) for key in keys] for card in cards]
    header = [f"{key} [MiB]" if key.startswith("memory.") else key for key in keys]
    return "\n".join(", ".join(row) for row in ([] if "noheader" in style else [header]) + rows)


def report(cards: list[dict[str, str]]) -> str:
    rows = [("Driver Version", cards[0]["driver_version"]), ("Attached GPUs", str(len(cards)))]
    for card in cards:
        rows += [
            (f"GPU {card['pci.bus_id']}", ""),
            ("    Product Name", card["name"]),
            ("    Persistence Mode", card["persistence_mode"]),
            ("    GPU UUID", card["uuid"]),
            ("    Fabric", ""),
            ("        State", card["fabric.state"]),
            ("        Status", card["fabric.status"]),
            ("    FB Memory Usage", ""),
            ("        Total", card["memory.total"]),
        ]
    lines = [f"{label:<42}: {value}" if value else label for label, value in rows]
    return "\n".join(["==============NVSMI LOG (simulated)==============", "", *lines])


def answer(arguments: list[str], root: Path) -> str:
    if arguments == ["nvlink", "--status"]:
        return nvlinks(find_gpus(root), root)
    parser = argparse.ArgumentParser(prog="nvidia-smi", description="Simulated.", allow_abbrev=False)
    parser.add_argument("-L", "--list-gpus", action="store_true")
    parser.add_argument("-q", "--query", action="store_true")
    parser.add_argument("-pm", "--persistence-mode", choices=["0", "1"])
    parser.add_argument("--query-gpu")
    parser.add_argument("--query-compute-apps")
    parser.add_argument("--format", default="")
    options = parser.parse_args(arguments)
    gpus = find_gpus(root)
    cards = [fields(gpu, root) for gpu in gpus]
    if options.persistence_mode:
        (root / PERSISTENCE_MARK).touch()
        if options.persistence_mode == "0":
            (root / PERSISTENCE_MARK).unlink()
        return "All done."
    if options.query_gpu:
        names, style = options.query_gpu.split(","), options.format.split(",")
        if lost := [card["pci.bus_id"] for card in cards if card.get("lost")]:
            errors = [f"Unable to determine the device handle for GPU{bus}: Unknown Error" for bus in lost]
            rows = [query([card], names, style) for card in cards if not card.get("lost")]
            raise NvmlError("\n".join([*errors, *rows]), 15)
        return query(cards, names, style)
    if options.query_compute_apps:
        return "" if "noheader" in options.format else options.query_compute_apps.replace(",", ", ")
    if options.query:
        return report(cards)
    banner = "" if options.list_gpus else f"NVIDIA-SMI (simulated)  Driver Version: {gpus[0].driver}\n"
    return banner + listing(gpus)


def main() -> None:
    try:
        if text := answer(sys.argv[1:], Path("/")):
            print(text)
    except NvmlError as error:
        print(error)
        sys.exit(error.status)
