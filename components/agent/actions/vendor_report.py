"""What a vendor needs to know about a host's hardware.

Only what is listed here is collected. NVIDIA's own nvidia-bug-report.sh is not run, because it takes whole
logs, and the list of processes with their arguments.
"""

import json
import re
from collections.abc import Iterator

from ..contract.requests import NodeRequest
from ..core.host import TIMED_OUT, Host
from ..health import cards, ports, summary
from ..steps.nvidia import facts
from ..system import pci
from .health import watched_spec

_LONGEST_FILE = 2 << 20
_MOST_LOG_LINES = 20_000
# The kernel also logs crashes of teams' processes, which begin with a name and a process id.
_OF_THE_HARDWARE = re.compile(
    r"\S+ kernel: (?!.{0,15}\[\d+\]: )(NVRM|nvidia|mlx5_|pcieport|vfio-pci|DMAR|mce:|EDAC)"
)
_PROCESS = re.compile(r"\bname=.*?(?=, |$)", re.MULTILINE)
_PROCESSES = re.compile(r"^( +)(?:Accounted )?Processes\b.*\n(?:\1 +.*\n?)*", re.MULTILINE)
_BOARD = ("sys_vendor", "product_name", "product_serial", "board_name", "bios_version", "bios_date")
_OF_A_DEVICE = ("current_link_width", "max_link_width", "current_link_speed", "max_link_speed")
_QUERIES = {
    "nvidia-smi-q.txt": ("-q",),
    "nvlink-status.txt": ("nvlink", "--status"),
    "nvlink-errors.txt": ("nvlink", "--errorcounters"),
    "topology.txt": ("topo", "-m"),
}


def collect(host: Host, request: NodeRequest) -> dict[str, str]:
    """The report's files, by name."""
    spec = watched_spec(host, request)
    health = summary.of_host(host, request["node"])
    files = {
        # The next step names the teams' pods.
        "health.json": json.dumps(
            {key: value for key, value in health.items() if key != "nextStep"}, indent=2
        ),
        "system.txt": "\n".join(_system(host)),
        "pci.txt": "\n".join(_devices(host)),
        "ports.txt": "\n".join(_ports(host, spec["node"]["address"])),
        "kernel.log": _kernel_log(host),
        "fabricmanager.log": host.attempt("tail", "-n2000", "/var/log/fabricmanager.log").stdout,
        **dict(_nvidia_smi(host)),
    }
    # The driver logs the name of the process that it blames, and a team chose that name.
    return {
        name: _PROCESS.sub("name=...", text[-_LONGEST_FILE:]) + "\n" for name, text in files.items() if text
    }


def _system(host: Host) -> Iterator[str]:
    yield f"kernel: {facts.kernel(host)}"
    yield f"driver: {facts.loaded(host) or 'not loaded'}"
    yield from (f"{name}: {ports.read(host, '/sys/class/dmi/id', name)}" for name in _BOARD)
    yield host.read("/etc/os-release") or ""


def _devices(host: Host) -> Iterator[str]:
    for device in pci.devices(host):
        if device.vendor == pci.NVIDIA or device.class_code.startswith("02"):
            link = ", ".join(f"{name} {pci.attribute(host, device, name) or '-'}" for name in _OF_A_DEVICE)
            yield f"{device}: {link}" + ("" if pci.answers(host, device) else "; it does not answer")


def _ports(host: Host, address: str) -> Iterator[str]:
    for port, folder in ports.find(host, address).items():
        for name in ("../../board_id", "../../fw_ver", "state", "phys_state", "rate", *ports.LIMITS):
            yield f"{port} {name.rpartition('/')[2]}: {ports.read(host, folder, name)}"


def _kernel_log(host: Host) -> str:
    """From the journal, which also has the boots before a repair."""
    options = ("--quiet", "--output=short-iso", "--no-hostname", f"--lines={_MOST_LOG_LINES * 10}")
    lines = host.attempt("journalctl", *options, "_TRANSPORT=kernel", timeout=120).stdout.splitlines()
    return "\n".join(list(filter(_OF_THE_HARDWARE.match, lines))[-_MOST_LOG_LINES:])


def _nvidia_smi(host: Host) -> Iterator[tuple[str, str]]:
    if command := cards.program(host):
        for name, arguments in _QUERIES.items():
            result = host.attempt(*command, *arguments, timeout=60)
            yield name, _PROCESSES.sub("", result.stdout) + result.stderr
            if result.returncode == TIMED_OUT:
                return
