"""containerd 2, which Debian 13 lacks, compiled from its Go module and packaged like Debian's own."""

from pathlib import Path
from shutil import which

from ..cache import cached
from ..errors import LabError
from .commands import run
from .parts import Content, Package

# The version in Ubuntu's updates.
VERSION = "2.2.1"
MODULE = "github.com/containerd/containerd/v2"
PROGRAMS = ("containerd", "containerd-shim-runc-v2", "ctr")
FLAGS = (
    "-trimpath",
    "-gcflags=all=-dwarf=false",
    "-tags=no_btrfs,no_devmapper,no_zfs,no_tracing",
    f"-ldflags=-s -w -X {MODULE}/version.Version={VERSION}",
)
# sudo drops Go's standard folder from PATH.
STANDARD_GO_FOLDER = "/usr/local/go/bin"
UNIT = """\
[Unit]
Description=containerd container runtime
After=network.target dbus.service

[Service]
Type=notify
ExecStartPre=-/sbin/modprobe overlay
ExecStart=/usr/bin/containerd
Delegate=yes
KillMode=process
Restart=always
RestartSec=5
TasksMax=infinity

[Install]
WantedBy=multi-user.target
"""


def package() -> Package:
    programs = cached(f"containerd-{VERSION}", [*PROGRAMS, *FLAGS], _compile)
    files: dict[str, Content] = {f"/usr/bin/{name}": programs / name for name in PROGRAMS}
    files["/usr/lib/systemd/system/containerd.service"] = UNIT
    start = "systemctl daemon-reload\nsystemctl enable containerd\nsystemctl restart containerd"
    return Package("containerd", f"{VERSION}-1", files, depends=["runc"], postinst=start)


def _compile(folder: Path) -> None:
    go = which("go") or which("go", path=STANDARD_GO_FOLDER)
    if go is None:
        raise LabError(
            "A lab host with containerd=2 needs Go to compile it, but there is no `go` on PATH. "
            "Install Go 1.24 or later (https://go.dev/dl)."
        )
    targets = [f"{MODULE}/cmd/{name}@v{VERSION}" for name in PROGRAMS]
    run(go, "install", *FLAGS, *targets, env={"GOBIN": str(folder), "CGO_ENABLED": "0", "GOGC": "400"})
