"""Runs the steps on a host.

A new or drained host gets every change. While pods are running, a step may disturb the node only if the stack
file "asks for" it: the step's section was edited, or the node's `generation` was raised.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from ..contract import skew
from ..contract.cost import Impact
from ..contract.host_spec import HostSpec, by_name, differ_only_in_repositories
from ..contract.refusals import impossible_edits
from ..contract.sections import SiteSection
from ..shared.digest import digest
from ..system.rehearsal import rehearse
from . import leavers
from .errors import Refusal
from .host import Host
from .reboot import reboot, stop_if_going_down
from .record import PREPARED_PATH, SPEC_PATH, Record, is_member, stored_spec
from .report import say, warn
from .step import Change, Finding, Note, Reboot, Step, describe, impact_of

Disruption = Change | Reboot


class Runner:
    def __init__(
        self,
        host: Host,
        spec: HostSpec,
        record: Record,
        kinds: Sequence[type[Step[object]]],
        postponed: Collection[str] = (),
    ) -> None:
        """The steps of the `postponed` sections do not run, and those sections keep their old settings."""
        self.host, self.spec, self.record, self.postpones = host, spec, record, postponed
        self.kinds = [kind for kind in kinds if kind.section not in postponed]
        site = spec.get("site", SiteSection(aptKeys={}))
        host.proxy, host.apt_keys = site.get("proxy", {}), site.get("aptKeys", {})
        host.authorities = site.get("caBundle", "")
        self.steps = [
            kind(host, spec) for kind in self.kinds if kind.section in spec or kind.has_leftovers(host)
        ]
        self._use: str = spec["node"].get("use", "")
        self._version = spec["kubernetes"]["version"] if "kubernetes" in spec else ""

    @property
    def is_on_hold(self) -> bool:
        """Whether the node's pool has `hold`, so that nothing may restart, drain or reboot the node."""
        return bool(self.spec["node"].get("held"))

    @property
    def is_switching(self) -> bool:
        return self.record.use != self._use

    @property
    def is_upgrading(self) -> bool:
        return self.record.version != self._version

    def problems(self) -> list[str]:
        """The problems that stop a run before anything on the host is changed."""
        edits = self._impossible_edits() if is_member(self.host, self.record) else []
        found = edits or [problem for step in self.steps for problem in step.problems()]
        return found or self._rehearse()

    def prepare(self) -> None:
        """Get a new host ready to join. On a node that has joined, make only changes that disturb nothing."""
        stop_if_going_down(self.host, self.record)
        member = is_member(self.host, self.record)
        self._refuse(self.problems())
        if self.host.exists(SPEC_PATH):
            leavers.keep(self.host, stored_spec(self.host), self.spec)
        self._store(PREPARED_PATH, self.spec)
        if not member:
            self.converge()
        elif not self.is_switching:
            # During a mode switch, even a module blacklist must wait until the old mode's plugins are gone.
            self._prepare_member()

    def converge(self) -> None:
        """Make every change on a host that has no workloads, and reboot once if any step needs it."""
        self._put_in_force()
        self._undo_dropped_sections()
        # Record the sections first, so that a step can be undone even if this run fails and the step's
        # section is then removed from the stack file.
        self._note_applied({step.section: "" for step in self.steps})
        self.record.save(self.host)
        wishes: list[Reboot] = []
        for step in self.steps:
            if not (wishes and step.waits_for_the_reboot):
                wishes += self._apply(step)
        if wishes:
            reboot(self.host, self.record, wishes, self.spec["node"]["mayReboot"])
        self.record.reboot = {}
        self.record.save(self.host)
        self.verify()
        self._record_applied()

    def reasons_to_drain(self) -> list[str]:
        if self.is_switching:
            return [f"a switch to {self._use or 'no GPU mode'}"]
        upgrade = [f"Kubernetes {self._version}"] if self.is_upgrading else []
        return upgrade + [
            describe(finding) for finding in self._asked_for if impact_of(finding) > Impact.RESTART
        ]

    def reasons_to_restart(self) -> list[str]:
        return [describe(finding) for finding in self._asked_for if impact_of(finding) is Impact.RESTART]

    def restart_what_changed(self) -> None:
        """Apply the sections that were edited in the stack file, while the node's pods keep running."""
        self._put_in_force()
        self._undo_dropped_sections()
        for step in self.steps:
            if self._is_asked_for(step) and (step.is_gradual or self._disruptions(step)):
                # Clear the digest, so that after a failure a return to the old settings also counts as an
                # edit.
                self.record.applied[step.section] = ""
                self.record.save(self.host)
                if not step.is_gradual:
                    self._apply(step)
                elif waiting := self._apply_up_to(step, Impact.RESTART):
                    raise Refusal(f"this needs an empty node after all: {describe(waiting)}. Run again.")
                step.verify()
        self._record_applied()

    def verify(self) -> None:
        for step in self.steps:
            step.verify()

    def labels(self) -> dict[str, str]:
        return {key: value for step in self.steps for key, value in step.labels().items()}

    def restore(self, section: str) -> None:
        """Apply one section again, for example at boot, when the kernel has lost what the step set up."""
        for step in self.steps:
            if step.section == section:
                self._refuse(list(step.problems()))
                self._apply(step)

    def withdraw(self) -> None:
        """Stop admitting the nodes that have been removed."""
        leavers.forget(self.host)
        for section in leavers.SECTIONS:
            self.restore(section)

    def _prepare_member(self) -> None:
        self.record.applied |= self._moved_to_other_repositories()
        disruptions = {step: self._disruptions(step) for step in self.steps}
        gradual = {step.section for step in self.steps if step.is_gradual}
        waiting = {*self.postpones, *(step.section for step, findings in disruptions.items() if findings)}
        waiting -= gradual
        # Sections that wait for a maintenance slot keep their old settings in force. If the host reboots
        # meanwhile, it must restore the devices that its workloads were using.
        before = stored_spec(self.host) if self.host.exists(SPEC_PATH) else self.spec
        in_force = {key: value for key, value in self.spec.items() if key not in waiting}
        self._store(SPEC_PATH, {key: part for key, part in before.items() if key not in gradual} | in_force)
        # Record new sections first, so that they can be undone even if they are removed from the stack file
        # before the node gets a maintenance slot.
        self.record.applied = {
            step.section: "" for step in self.steps if step.section in in_force
        } | self.record.applied
        self.record.save(self.host)
        stopped_at = None
        for step, findings in disruptions.items():
            if step.is_gradual:
                stopped_at = stopped_at or self._apply_up_to(step, Impact.NONE)
            elif not findings:
                self._apply(step)
            if findings and not self._is_asked_for(step):
                is_drift = any(isinstance(finding, Reboot) or finding.is_drift for finding in findings)
                why = "left undone, as it would disturb the node" if is_drift else "waits for the next drain"
                changes = "; ".join(map(describe, findings))
                warn(self.host, f"{why}: {changes}. Raise this node's `generation` to allow it.")

    def _rehearse(self) -> list[str]:
        """The problems that a trial run of apt finds, if this run is going to install packages."""
        pending = [step for step in self.steps if any(step.installs())]
        if not pending or (is_member(self.host, self.record) and not self._would_install(pending)):
            return []
        return rehearse(self.host, self.steps)

    def _would_install(self, pending: Sequence[Step[object]]) -> bool:
        return not self.is_on_hold and (
            any(map(self._is_asked_for, pending)) or bool(self.reasons_to_drain())
        )

    def _moved_to_other_repositories(self) -> dict[str, str]:
        """The new digests of sections in which only the package repository changed, which causes no drain."""
        before = by_name(stored_spec(self.host) if self.host.exists(SPEC_PATH) else {})
        return {
            step.section: digest(step.settings)
            for step in self.steps
            if self.record.applied.get(step.section) == digest(old := before.get(step.section))
            and differ_only_in_repositories(old or {}, by_name(self.spec).get(step.section, {}))
        }

    def _apply(self, step: Step[object]) -> list[Reboot]:
        wishes = []
        for finding in step.declared_findings():
            if isinstance(finding, Reboot):
                wishes.append(finding)
            else:
                self._carry_out(step, finding)
        return wishes

    def _apply_up_to(self, step: Step[object], most: Impact) -> Finding | None:
        """Returns the first finding that costs more. Drift that costs more is passed over."""
        is_asked_for = self._is_asked_for(step)
        for finding in step.declared_findings():
            if not isinstance(finding, Reboot) and impact_of(finding) <= most:
                self._carry_out(step, finding)
            elif is_asked_for:
                return finding
        return None

    def _carry_out(self, step: Step[object], finding: Change | Note) -> None:
        if isinstance(finding, Change):
            say(self.host, f"{step.section}: {finding.summary}")
            finding.apply()
        else:
            warn(self.host, finding.text)

    @cached_property
    def _asked_for(self) -> list[Disruption]:
        if self.is_switching:
            return []
        return [
            finding for step in self.steps if self._is_asked_for(step) for finding in self._disruptions(step)
        ]

    @staticmethod
    def _disruptions(step: Step[object]) -> list[Disruption]:
        return [
            finding
            for finding in step.declared_findings()
            if not isinstance(finding, Note) and impact_of(finding) > Impact.NONE
        ]

    def _is_asked_for(self, step: Step[object]) -> bool:
        edited = self.record.applied.get(step.section) != digest(step.settings) or step.has_edits()
        return edited or self.record.generation != self.spec["node"]["generation"]

    def _impossible_edits(self) -> list[str]:
        problems = list(impossible_edits(self.record.fixed, self.record.use, self.spec))
        if self.is_upgrading:
            minors = skew.most_minors_for(self.spec["node"]["role"])
            if objection := skew.objection("Kubernetes", self.record.version, self._version, minors):
                problems.append(objection)
        return problems

    def _undo_dropped_sections(self) -> None:
        for kind in reversed(self.kinds):
            if kind.section in self.record.applied and kind.section not in self.spec and not kind.is_gradual:
                say(self.host, f"{kind.section}: no longer wanted")
                kind.undo(self.host)

    def _put_in_force(self) -> None:
        before = by_name(stored_spec(self.host) if self.postpones else {})
        kept = {key: value for key, value in before.items() if key in self.postpones}
        self._store(
            SPEC_PATH, {key: part for key, part in self.spec.items() if key not in self.postpones} | kept
        )

    def _note_applied(self, digests: dict[str, str]) -> None:
        kept = {key: value for key, value in self.record.applied.items() if key in self.postpones}
        self.record.applied = kept | digests

    def _store(self, path: str, spec: Mapping[str, object]) -> None:
        self.host.write(path, json.dumps(spec, indent=2) + "\n", 0o600)

    def _record_applied(self) -> None:
        present = [step for step in self.steps if step.section in self.spec]
        self._note_applied({step.section: digest(step.settings) for step in present})
        self.record.generation = self.spec["node"]["generation"]
        self.record.fixed = dict(self.spec.get("fixed", {}))
        self.record.use, self.record.version = self._use, self._version
        self.record.save(self.host)

    @staticmethod
    def _refuse(problems: Sequence[str]) -> None:
        if problems:
            listed = problems[0] if len(problems) == 1 else "".join(f"\n  - {text}" for text in problems)
            raise Refusal(f"{listed}\nNothing was changed on this host.")
