"""Runs DCGM's diagnostics, and reads their JSON."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

LONGEST_SECONDS = {1: 300, 2: 900, 3: 3600, 4: 4 * 3600}
"""By level. NVIDIA gives seconds, 2 minutes, 15 minutes and over an hour as the usual times."""
_NEEDS_NO_SERVICE = {5, 6}
"""The severities CONFIG and RESET."""


def command(level: int) -> list[str]:
    """dcgmi needs a host engine, which puts itself into the background."""
    return ["sh", "-c", f"nv-hostengine >/dev/null && exec dcgmi diag --run {level:d} --json"]


@dataclass
class Diagnosis:
    passed: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    trouble: str = ""
    """Why the diagnostics say nothing about the cards."""
    blames_a_card: bool = False


def parse(log: str) -> Diagnosis:
    try:
        report, _ = json.JSONDecoder().raw_decode(log, log.index("{"))
        body = report.get("DCGM Diagnostic") or report["DCGM GPU Diagnostic"]  # The second is DCGM 3's.
        found = Diagnosis(trouble=str(body.get("runtime_error", "")))
        serials = dict(_serials(report))
        for test in (test for category in body.get("test_categories") or () for test in category["tests"]):
            _add(found, test, serials)
    except (ValueError, KeyError, TypeError, AttributeError):
        return Diagnosis(trouble=log[-600:].strip() or "it printed nothing")
    if not (found.passed or found.failures or found.trouble):
        found.trouble = "it skipped every test"
    return found


def _serials(report: Mapping[str, Any]) -> Iterator[tuple[int, str]]:
    for group in report.get("entity_groups") or ():
        for entity in group["entities"] if group["entity_group"] == "GPU" else ():
            yield entity["entity_id"], entity.get("serial_num", "")


def _add(found: Diagnosis, test: Mapping[str, Any], serials: Mapping[int, str]) -> None:
    results, summary = test.get("results") or [], test.get("test_summary", {})
    failed = [result for result in results if result["status"] == "Fail"]
    for result in failed or ([summary] if summary.get("status") == "Fail" else []):
        index = result.get("entity_id", result.get("gpu_id"))
        card = "" if index is None else f" on {result.get('entity_group', 'GPU')} {index}"
        serial = f" (serial {serials[index]})" if serials.get(index) else ""
        warnings = result.get("warnings") or summary.get("warnings") or []
        said = warnings if isinstance(warnings, str) else " ".join(entry["warning"] for entry in warnings)
        severities = (
            {None} if isinstance(warnings, str) else {entry.get("error_severity") for entry in warnings}
        )
        found.blames_a_card |= not severities or not severities <= _NEEDS_NO_SERVICE
        found.failures.append(f"{test['name']} failed{card}{serial}: {said}".removesuffix(": "))
    if not failed and summary.get("status") != "Fail" and any(r["status"] == "Pass" for r in results):
        found.passed.append(test["name"])
