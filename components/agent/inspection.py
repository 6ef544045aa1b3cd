"""What `gpucluster check` asks of a host: the steps of a run, with none of their changes."""

import time
from collections.abc import Iterator
from typing import Any

from . import adoption, apt, pci
from .errors import Refusal
from .host import Host
from .ownership import check_owner
from .record import is_member, load_record, stored_spec
from .runner import Runner
from .step import Change, Note, Reboot, Spec
from .steps.nvidia import facts, smi
from .steps.order import STEPS

_LARGEST_KEY = 1 << 20


def inspect(host: Host, request: Spec) -> dict[str, Any]:
    record, wanted = load_record(host), request["host"]
    check_owner(host, record, request["cluster"], request["node"], request["authority"])
    runner, member = Runner(host, wanted, record, STEPS), is_member(host, record)
    report: dict[str, Any] = {"member": member, "time": time.time(), "problems": runner.problems()}
    report |= {"notes": [], "drift": [], "edited": []}
    report["problems"] += _dead_cards(host, wanted)
    if member:
        report["edited"] = adoption.edits(record, request)
        # Against what is in force, so that an edit which waits is not taken for drift.
        _compare(Runner(host, stored_spec(host), record, STEPS), report)
        if not report["edited"]:
            files = request["member"].get("files", {})
            stale = [path for path, content in files.items() if host.read(path) != content]
            report["drift"] += [_drift("control plane", f"write {path}", "nothing") for path in stale]
    else:
        report["problems"] += _out_of_reach(host, wanted)
        if not report["problems"]:
            _foresee(runner, report)
    return report


def _dead_cards(host: Host, spec: Spec) -> Iterator[str]:
    cards = [card for card in pci.devices(host) if card.is_nvidia_gpu] if spec["node"]["use"] else []
    if dead := [str(card) for card in cards if not pci.answers(host, card)]:
        yield f"{', '.join(dead)} fell off the bus. Park the node, and switch it off and on."
    elif cards and host.has_program("nvidia-smi") and facts.loaded(host) and _is_broken(host):
        yield "the driver is loaded, and nvidia-smi fails. See `dmesg | grep Xid` on the host."


def _is_broken(host: Host) -> bool:
    """A mismatch is drift, which a reboot ends."""
    return not smi.works(host) and not smi.mismatched_library(host)


def _compare(runner: Runner, report: dict[str, Any]) -> None:
    for step in runner.steps:
        try:
            for finding in step.findings():
                if isinstance(finding, Note):
                    report["notes"].append(finding.text)
                elif isinstance(finding, Reboot):
                    report["drift"].append(_drift(step.section, finding.reason, "a drain and a reboot"))
                elif finding.is_drift:
                    report["drift"].append(_drift(step.section, finding.summary, finding.impact.value))
        except Refusal as error:
            report["problems"].append(str(error))


def _drift(section: str, cure: str, cost: str) -> dict[str, str]:
    return {"section": section, "cure": cure, "cost": cost}


def _foresee(runner: Runner, report: dict[str, Any]) -> None:
    reasons = []
    for step in runner.steps:
        try:
            for finding in step.findings():
                if isinstance(finding, Reboot):
                    reasons.append(finding.reason)
                elif not isinstance(finding, Change):
                    report["notes"].append(finding.text)
        except (Refusal, OSError):
            continue  # It needs what an earlier step would have brought, such as the host's secrets.
    if reasons and not runner.spec["node"]["mayReboot"]:
        report["problems"].append(
            f"the host needs a reboot ({'; '.join(reasons)}), and `maintenance.reboot` is false. "
            "Allow reboots, or reboot it yourself when the run stops."
        )
    elif reasons:
        report["notes"].append(f"it will reboot before it joins ({'; '.join(reasons)}).")


def _out_of_reach(host: Host, spec: Spec) -> Iterator[str]:
    # The host does not trust the site's CA yet.
    if (repository := spec["kubernetes"].get("repository")) and "caBundle" not in spec["site"]:
        try:
            apt.download(host, repository["keyUrl"], _LARGEST_KEY)
        except Refusal as error:
            yield str(error)
