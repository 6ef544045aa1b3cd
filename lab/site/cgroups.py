"""A cgroup per host in every hierarchy. It bounds the host, and is the record of its processes."""

import os
import signal
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..errors import LabError

ROOT = Path("/sys/fs/cgroup")
LAB_GROUP = "gpucluster-lab"
END_SECONDS = 60


def lab_groups() -> list[Path]:
    return groups_for(Path("/proc/self/cgroup").read_text(), Path("/proc/self/mounts").read_text())


def groups_for(membership: str, mounts: str) -> list[Path]:
    """Where the lab's cgroups go, given the texts of /proc/self/cgroup and /proc/self/mounts."""
    own = {
        controllers: path for _, controllers, path in (line.split(":", 2) for line in membership.splitlines())
    }
    groups = []
    for _, mount_point, kind, options, *_ in map(str.split, mounts.splitlines()):
        if not Path(mount_point).is_relative_to(ROOT):
            continue
        if kind == "cgroup2":
            # Version 2 passes no controller down from a group with processes, so ours cannot be the parent.
            groups.append(Path(mount_point, LAB_GROUP))
        elif kind == "cgroup":
            mounted = set(options.split(","))
            paths = [path for controllers, path in own.items() if set(controllers.split(",")) <= mounted]
            groups += [Path(mount_point, path.lstrip("/"), LAB_GROUP) for path in paths]
    return list(dict.fromkeys(groups))


def create(groups: Sequence[Path]) -> None:
    for group in groups:
        try:
            group.mkdir(parents=True, exist_ok=True)
            _inherit(group)
        except OSError as error:
            raise LabError(
                f"Cannot make the cgroup {group}: {error.strerror}. "
                "The lab needs the machine's own cgroup tree, writable: run it outside any container."
            ) from None


def destroy(groups: Sequence[Path]) -> None:
    """Kill every process in these groups and below, and remove the groups."""
    deadline = time.monotonic() + END_SECONDS
    while remaining := [group for group in groups if group.exists()]:
        if time.monotonic() > deadline:
            raise LabError(f"Processes in {remaining[0]} do not end. Run `python -m lab.site clean` later.")
        for group in remaining:
            for folder, _, _ in os.walk(group, topdown=False):
                with suppress(OSError):  # Gone by now, or still busy until the next round.
                    _empty(Path(folder))
                    os.rmdir(folder)
        time.sleep(0.02)


def _inherit(group: Path) -> None:
    offered = group.parent / "cgroup.controllers"
    if offered.exists():
        for controller in offered.read_text().split():
            if controller in ("cpu", "cpuset", "memory", "pids", "hugetlb", "io"):
                (group.parent / "cgroup.subtree_control").write_text(f"+{controller}")
    elif (group / "cpuset.cpus").exists():
        for name in ("cpuset.cpus", "cpuset.mems"):
            (group / name).write_text((group.parent / name).read_text())


def _empty(group: Path) -> None:
    for process in map(int, (group / "cgroup.procs").read_text().split()):
        if process > 0:  # One from another PID namespace is listed as 0, which would mean our own group.
            with suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)
    # In version 1, a frozen process does not die until it is thawed.
    if (group / "freezer.state").exists():
        (group / "freezer.state").write_text("THAWED")
