"""The first preview of a fleet, against as many nodes of trivial commands."""

import re
from functools import partial
from pathlib import Path
from statistics import median

from components.plan.preview import QUICK_PREVIEW
from lab.project import Project

from . import projects
from .figures import Samples, in_turns, report, spread
from .processes import watch


def run(folder: Path, rounds: int) -> None:
    """With the settings of `gpucluster plan` on both sides."""
    for size in (25, 100, 250):
        _compare(folder, rounds, size, QUICK_PREVIEW)


def run_plain(folder: Path, rounds: int) -> None:
    for size in (25, 100, 250):
        _compare(folder, rounds, size, {})


def run_largest(folder: Path, rounds: int) -> None:
    _compare(folder, rounds, 500, QUICK_PREVIEW)


def _compare(folder: Path, rounds: int, size: int, settings: dict[str, str]) -> None:
    sides = {
        "ours": projects.of_fleet(folder / f"ours-{size}", size),
        "trivial": projects.of_trivial_resources(folder / f"trivial-{size}", 6 * size),
    }
    for project in sides.values():
        project.settings |= settings
    samples = in_turns(rounds, {name: partial(_preview, project) for name, project in sides.items()})
    report(f"Preview of {size} nodes", samples["ours s"], samples["trivial s"])
    show_profile(samples)


def _preview(project: Project) -> dict[str, float]:
    return watch(project, [project.toolchain.pulumi, "preview", "--non-interactive"])


def show_profile(samples: Samples) -> None:
    for side in ("ours", "trivial"):
        unshared = median(samples[f"{side} unshared"])
        print(f"  {side}: {spread(samples[f'{side} MB'], 0)} MB in all, {unshared:.0f} without mapped files")
        for name, busy in samples.items():
            if part := re.fullmatch(f"{side} (.+) s", name):
                memory = median(samples[f"{side} {part[1]} MB"])
                print(f"    {part[1]}: {median(busy):.1f} s of a core, {memory:.0f} MB", flush=True)
