"""The result of one check, and all of them as JUnit XML."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree

from ..config.problems import printable


@dataclass(frozen=True)
class Result:
    kind: str
    subject: str
    outcome: Literal["passed", "failed", "skipped"]
    found: str = ""
    cause: str = ""
    command: str = ""


@dataclass(frozen=True)
class Check:
    kind: str
    subject: str

    def passed(self, found: str = "") -> Result:
        return Result(self.kind, self.subject, "passed", found)

    def skipped(self, why: str) -> Result:
        return Result(self.kind, self.subject, "skipped", why)

    def failed(self, found: str, cause: str, command: str) -> Result:
        return Result(self.kind, self.subject, "failed", " ".join(found.split()), cause, command)


def as_lines(result: Result) -> list[str]:
    word = "FAILED" if result.outcome == "failed" else result.outcome
    lines = [f"{word:8}{result.kind}: {result.subject}{f': {result.found}' if result.found else ''}"]
    if result.outcome == "failed":
        lines += [f"{'':8}Likely cause: {result.cause}", f"{'':8}Next: {result.command}"]
    return list(map(printable, lines))


def as_junit(cluster: str, results: Sequence[Result]) -> str:
    outcomes = [result.outcome for result in results]
    counts = {
        "tests": len(results),
        "failures": outcomes.count("failed"),
        "skipped": outcomes.count("skipped"),
    }
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", {k: str(n) for k, n in counts.items()}, name=cluster)
    for result in results:
        case = ElementTree.SubElement(
            suite, "testcase", classname=result.kind, name=printable(result.subject)
        )
        if result.outcome != "passed":
            tag = "failure" if result.outcome == "failed" else "skipped"
            ElementTree.SubElement(case, tag, message=printable(result.found)).text = "\n".join(
                as_lines(result)
            )
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'
