"""One boot of a host: a systemd-nspawn container with its cgroups and its network namespace."""

import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from . import cgroups, network
from .install import HOSTNAME, INIT

LAUNCH = Path(__file__).parent / "launch"
REBOOT_STATUS = 133
# containerd and the kubelet cannot keep these on an overlay.
PLAIN_FOLDERS = ("containerd", "kubelet")
# Without these, and with nspawn's system call filter, no program in a host can load a module,
# set the clock, switch swap or touch raw memory on the machine.
DROPPED = "CAP_SYS_MODULE,CAP_SYS_TIME,CAP_SYS_RAWIO,CAP_SYS_RESOURCE,CAP_SYS_PACCT,CAP_SYSLOG,CAP_WAKE_ALARM"
ALLOWED_CALLS = "@keyring bpf adjtimex clock_adjtime"


@dataclass(frozen=True)
class Container:
    name: str
    folder: Path
    root_file_system: Path
    ports: Sequence[network.Port]
    groups: Sequence[Path]

    @property
    def namespace(self) -> str:
        return f"{network.PREFIX}{self.name}"

    @property
    def console(self) -> Path:
        return self.folder / "console.log"

    def start(self) -> subprocess.Popen[bytes]:
        network.plug(self.namespace, self.ports)
        cgroups.create(self.groups)
        (self.folder / "cgroups").write_text("".join(f"{group}\n" for group in self.groups))
        for name in PLAIN_FOLDERS:
            (self.folder / name).mkdir(exist_ok=True)
        nspawn = [
            *("systemd-nspawn", "--quiet", "--register=no", "--keep-unit", "--console=read-only"),
            *("--settings=no", "--link-journal=no", "--resolv-conf=off", "--timezone=off"),
            f"--directory={self.folder / 'root'}",
            f"--machine={self.namespace}",
            f"--hostname={HOSTNAME}",
            f"--network-namespace-path={network.NAMESPACES / self.namespace}",
            *("--capability=all", f"--drop-capability={DROPPED}", f"--system-call-filter={ALLOWED_CALLS}"),
            *(f"--bind={self.folder / name}:/var/lib/{name}" for name in PLAIN_FOLDERS),
            INIT,
        ]
        with self.console.open("ab") as console:
            return subprocess.Popen(
                [
                    "unshare",
                    "--mount",
                    "sh",
                    str(LAUNCH),
                    str(self.folder),
                    str(self.root_file_system),
                    *nspawn,
                ],
                env={
                    "PATH": os.environ["PATH"],
                    "SYSTEMD_NSPAWN_API_VFS_WRITABLE": "network",
                    "SYSTEMD_NSPAWN_LOCK": "0",
                },
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                start_new_session=True,
            )

    def release(self) -> None:
        """End whatever still runs, and forget what a real server loses with its power."""
        cgroups.destroy(self.groups)
        network.unplug(self.namespace, self.ports)

    def init_process(self) -> int | None:
        """The machine's id of the host's systemd, once that runs."""
        for group in self.groups:
            for scope in (group / "init.scope", group / "payload/init.scope"):
                with suppress(OSError):
                    for process in (scope / "cgroup.procs").read_text().split():
                        status = Path("/proc", process, "status").read_text().splitlines()
                        if any(line.startswith("NSpid:") and line.endswith("\t1") for line in status):
                            return int(process)
        return None
