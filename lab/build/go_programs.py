"""Real programs, compiled from their Go modules. Each has a small module of ours under go/."""

from pathlib import Path

from ..cache import cached
from ..toolchain.go_builds import FLAGS, run_go

MODULES = Path(__file__).parent / "go"


def programs(module: str) -> Path:
    """The folder that holds the tools of one of our modules."""

    def build(folder: Path) -> None:
        run_go(MODULES / module, "build", *FLAGS, "-ldflags=-s -w", "-o", f"{folder.absolute()}/", "tool")

    return cached(module, [MODULES / module, *FLAGS], build)
