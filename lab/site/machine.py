"""The lab's footprint on the machine: whether it can run, its lock, and clearing up."""

import fcntl
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import rmtree, which

from ..build.commands import run
from ..errors import LabError
from ..progress import step
from . import cgroups, network

LOCK = Path("/run/gpucluster-lab.lock")
# One place for every checkout and cache, so that any lab finds what a crashed one left.
WORK_DIR = Path("/var/lib/gpucluster-lab")
CGROUP_RECORD = WORK_DIR / "cgroups"
CAP_SYS_ADMIN = 21
MEMORY_PER_HOST = 2 * 2**30
SPARE_MEMORY = 6 * 2**30
# What hosts see as the size of their disk. Only what they write takes memory.
DISK_SIZE = "100G"


def why_no_lab() -> str | None:
    """Why this machine cannot run a lab, or None if it can."""
    if platform.system() != "Linux":
        return (
            f"the lab's hosts are Linux containers, and this machine runs {platform.system() or sys.platform}"
        )
    if platform.machine() != "x86_64":
        return f"the lab's programs are built for x86_64, and this machine is {platform.machine()}"
    if os.geteuid() != 0:
        return "the lab makes network namespaces and containers, which needs root"
    if not which("apt-get"):
        return "the lab builds its hosts with apt, which needs Debian or Ubuntu"
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    if not int(status["CapEff"], 16) >> CAP_SYS_ADMIN & 1:
        return "root lacks CAP_SYS_ADMIN here, as in an unprivileged container"
    return None


def check() -> None:
    if reason := why_no_lab():
        raise LabError(f"No lab can run here: {reason}.")


@contextmanager
def exclusive(*, wait: bool = True) -> Iterator[None]:
    """Hold the machine's one lab lock. The kernel frees it when the holder dies."""
    with LOCK.open("a+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            holder = LOCK.read_text().strip()
            if holder == str(os.getpid()):
                raise LabError("This process already runs a lab. Close it before starting another.") from None
            if not wait:
                raise LabError(
                    f"A lab is running in process {holder}. Stop it, and it clears up itself."
                ) from None
            with step(f"waiting for the lab of process {holder} to end"):
                fcntl.flock(lock, fcntl.LOCK_EX)
        lock.truncate(0)
        print(os.getpid(), file=lock, flush=True)
        yield


def claim(host_count: int) -> list[Path]:
    """Make the work folder and the lab's cgroups, recording those first. Needs the lock."""
    WORK_DIR.mkdir(mode=0o700)
    # Disks in memory spare every image pull its writes, and the clean-up its deletes.
    if _available_memory() >= SPARE_MEMORY + host_count * MEMORY_PER_HOST:
        run("mount", "-t", "tmpfs", "-o", f"mode=700,size={DISK_SIZE}", "gpucluster-lab", WORK_DIR)
    groups = cgroups.lab_groups()
    CGROUP_RECORD.write_text("".join(f"{group}\n" for group in groups))
    cgroups.create(groups)
    return groups


def clean() -> None:
    """End the processes in the recorded cgroups, and remove all that a lab made. Needs the lock.

    Hosts' mounts live in mount namespaces of their own, and so end with their processes.
    """
    if CGROUP_RECORD.exists():
        recorded = [Path(line) for line in CGROUP_RECORD.read_text().splitlines()]
        # A record that was cut short may end in the name of a parent, which is not ours to empty.
        cgroups.destroy([group for group in recorded if group.name == cgroups.LAB_GROUP])
    network.remove_all()
    if WORK_DIR.is_mount():
        run("umount", "--lazy", WORK_DIR)
    if WORK_DIR.exists():
        rmtree(WORK_DIR)


def _available_memory() -> int:
    sizes = dict(line.split()[:2] for line in Path("/proc/meminfo").read_text().splitlines())
    return int(sizes["MemAvailable:"]) * 1024
