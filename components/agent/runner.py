"""Runs the steps: all of them on a new host, and on a member only what the stack asked for."""

import json
from collections.abc import Sequence

from .errors import Refusal
from .host import Host
from .reboot import reboot, stop_if_going_down
from .record import SPEC_PATH, Record, digest, is_member
from .report import say, warn
from .step import Change, Impact, Note, Reboot, Spec, Step

_REJOIN = "take the node out of the file, run `pulumi up`, and add it again"
_PER_NODE = ("role", "address", "gpu.mode", "gpu.profile", "containerd.dataFolder")


class Runner:
    def __init__(self, host: Host, spec: Spec, record: Record, kinds: Sequence[type[Step]]) -> None:
        self.host, self.spec, self.record, self.kinds = host, spec, record, kinds
        host.proxy = dict(spec.get("site", {}).get("proxy", {}))
        self.steps = [kind(host, spec) for kind in kinds if kind.section in spec]

    def prepare(self) -> None:
        """Bring a new host up to the point of joining. On a member, change only what nobody notices."""
        stop_if_going_down(self.host, self.record)
        member = is_member(self.host, self.record)
        self._refuse(self._fixed_settings_changed())
        self._refuse([problem for step in self.steps for problem in step.problems()])
        if member:
            self._prepare_member()
        else:
            self._prepare_new_host()

    def restart_what_changed(self) -> None:
        """On a member, make the disruptive changes of the sections that the stack changed."""
        self._undo_dropped_sections()
        for step in self.steps:
            if self._is_asked_for(step) and self._disruptions(step):
                self._settle(step)
        self._record_applied()

    def labels(self) -> dict[str, str]:
        return {key: value for step in self.steps for key, value in step.labels().items()}

    def _prepare_new_host(self) -> None:
        self._store_spec()
        self._undo_dropped_sections()
        # Noted early, so that a step is undone even if the run fails and its section is then dropped.
        self.record.applied = {step.section: "" for step in self.steps}
        self.record.save(self.host)
        wishes = [wish for step in self.steps for wish in self._apply(step)]
        if wishes:
            reboot(self.host, self.record, wishes, self.spec["node"]["mayReboot"])
        self.record.reboot = {}
        self.record.save(self.host)
        for step in self.steps:
            step.verify()
        self._record_applied()

    def _prepare_member(self) -> None:
        disruptions = {step: self._disruptions(step) for step in self.steps}
        self._refuse(
            [
                f"{_describe(finding)} would cost this node its workloads, and this release does not drain "
                f"a node to change it. Undo the edit; or {_REJOIN}."
                for step, findings in disruptions.items()
                for finding in findings
                if self._is_asked_for(step) and not _is_restart(finding)
            ]
        )
        self._store_spec()
        for step, findings in disruptions.items():
            if not findings:
                self._apply(step)
            elif step.section in self.record.unsettled:
                # After a failed update, Pulumi sees no change in `member` when the edit is undone.
                self._settle(step)
            elif not self._is_asked_for(step):
                cure = "Raise this node's `generation` to allow it"
                if not all(_is_restart(finding) for finding in findings):
                    cure = f"Drain the node and do it by hand; or {_REJOIN}"
                warn(self.host, f"left undone, as it would disturb the node: {_describe(*findings)}. {cure}.")

    def _settle(self, step: Step) -> None:
        self.record.unsettled = sorted({*self.record.unsettled, step.section})
        self.record.save(self.host)
        self._apply(step)
        step.verify()
        self.record.unsettled.remove(step.section)
        self.record.save(self.host)

    def _apply(self, step: Step) -> list[Reboot]:
        wishes = []
        for finding in step.findings():
            if isinstance(finding, Change):
                say(self.host, f"{step.section}: {finding.summary}")
                finding.apply()
            elif isinstance(finding, Note):
                warn(self.host, finding.text)
            else:
                wishes.append(finding)
        return wishes

    @staticmethod
    def _disruptions(step: Step) -> list[Change | Reboot]:
        return [
            finding
            for finding in step.findings()
            if isinstance(finding, Reboot) or (isinstance(finding, Change) and finding.impact != Impact.NONE)
        ]

    def _is_asked_for(self, step: Step) -> bool:
        edited = self.record.applied.get(step.section) != digest(step.settings)
        return edited or self.record.generation != self.spec["node"]["generation"]

    def _fixed_settings_changed(self) -> list[str]:
        if not is_member(self.host, self.record):
            return []
        return [
            f'`{key}` is now "{self.spec["fixed"].get(key, "unset")}", but this node joined with '
            f'"{joined_with}", and this release cannot change that on a live node. Put the old value back'
            + (f"; or {_REJOIN}." if key in _PER_NODE else ".")
            for key, joined_with in self.record.fixed.items()
            if self.spec["fixed"].get(key) != joined_with
        ]

    def _undo_dropped_sections(self) -> None:
        for kind in reversed(self.kinds):
            if kind.section in self.record.applied and kind.section not in self.spec:
                say(self.host, f"{kind.section}: no longer wanted")
                kind.undo(self.host)

    def _store_spec(self) -> None:
        self.host.write(SPEC_PATH, json.dumps(self.spec, indent=2) + "\n", 0o600)

    def _record_applied(self) -> None:
        self.record.applied = {step.section: digest(step.settings) for step in self.steps}
        self.record.generation = self.spec["node"]["generation"]
        self.record.fixed = dict(self.spec.get("fixed", {}))
        self.record.save(self.host)

    @staticmethod
    def _refuse(problems: Sequence[str]) -> None:
        if problems:
            listed = problems[0] if len(problems) == 1 else "".join(f"\n  - {text}" for text in problems)
            raise Refusal(f"{listed}\nNothing was changed on this host.")

    def restore(self, section: str) -> None:
        """Apply one section again, such as at boot, where what it set up went with the last kernel."""
        for step in self.steps:
            if step.section == section:
                self._refuse(list(step.problems()))
                self._apply(step)


def stored_spec(host: Host) -> Spec:
    text = host.read(SPEC_PATH)
    if text is None:
        raise Refusal(f"{SPEC_PATH} is gone. Raise this node's `generation` to prepare the host again.")
    spec: Spec = json.loads(text)
    return spec


def _is_restart(finding: Change | Reboot) -> bool:
    return isinstance(finding, Change) and finding.impact == Impact.RESTART


def _describe(*findings: Change | Reboot) -> str:
    return "; ".join(
        finding.summary if isinstance(finding, Change) else f"a reboot ({finding.reason})"
        for finding in findings
    )
