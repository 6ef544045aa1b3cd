"""Shows the results of `verify` and `test` as they come."""

import signal
import sys
from collections.abc import Generator
from contextlib import closing

import typer

from ..verification.results import Result, as_lines


def show_each(checks: Generator[Result, None, None], as_json: bool) -> list[Result]:
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))  # So that the work is cleaned up.
    results = []
    with closing(checks):
        for result in checks:
            results.append(result)
            typer.echo("\n".join(as_lines(result)), err=as_json)
    return results


def counts_of(results: list[Result]) -> dict[str, int]:
    outcomes = [result.outcome for result in results]
    return {outcome: outcomes.count(outcome) for outcome in ("passed", "failed", "skipped")}


def in_words(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {outcome}" for outcome, count in counts.items()) + "."
