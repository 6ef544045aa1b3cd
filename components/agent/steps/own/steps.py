"""Applies the user's settings one by one, and undoes those that have left the stack file."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from ...contract.cost import Impact
from ...contract.own_settings import OwnSection
from ...core.errors import Refusal, explained
from ...core.host import Host
from ...core.record import is_member, load_record
from ...core.report import warn
from ...core.step import Change, Finding, Note, Reboot, Step, describe, impact_of
from ...shared.digest import digest
from . import ledger
from .clock import TimeServers
from .files import File
from .kernel import HugePages, Module, Sysctl
from .mounts import Mount
from .packages import AptSource, Package
from .scratch import Scratch
from .scripts import Script
from .setting import Setting
from .units import Unit

# Each kind may need those before it: an installer brings a module, which brings a sysctl or a file system.
_KINDS: list[type[Setting[Any]]] = [
    AptSource, Package, TimeServers, File, Script, Module, Sysctl, Scratch, Mount, HugePages, Unit,
]  # fmt: skip


class _OwnStep(Step[OwnSection]):
    section = "host"
    is_gradual = True

    @classmethod
    def has_leftovers(cls, host: Host) -> bool:
        return host.exists(ledger.PATH)

    def has_edits(self) -> bool:
        wanted, gone = _settings(self.host, self.settings)
        return bool(gone) or any(setting.is_edited for setting in wanted)

    def _findings_of(self, settings: list[Setting[Any]]) -> Iterator[Finding]:
        may_cure_drift, owes_reboot = self._may_cure_drift, False
        for setting in settings:
            if owes_reboot and setting.may_need_the_reboot:
                continue
            is_edited = setting.is_edited
            for finding in setting.findings():
                if impact_of(finding) > Impact.NONE and not (is_edited or may_cure_drift):
                    yield Note(
                        f"left undone, as it would disturb the node: {describe(finding)}. Raise this node's "
                        "`generation` to allow it."
                    )
                    break
                owes_reboot |= isinstance(finding, Reboot)
                if is_edited and isinstance(finding, Change):
                    yield _as_an_edit(setting, finding)
                else:
                    yield finding
            if is_edited and not owes_reboot:
                applied = partial(setting.note, applied=setting.fingerprint())
                yield Change(f"{setting}: done", applied, is_drift=False)

    @property
    def _may_cure_drift(self) -> bool:
        """An edit allows only the cost of the settings that were edited, as `plan` showed no other.

        Without any edit, the runner itself decides.
        """
        record = load_record(self.host)
        if not is_member(self.host, record) or record.is_being_changed:
            return True
        is_edited = record.applied.get(self.section) != digest(self.settings) or self.has_edits()
        return not is_edited or record.generation != self.spec["node"]["generation"]


class OwnSettings(_OwnStep):
    """Runs before the GPU driver and containerd, which may need a vendor's drivers or a mount."""

    def problems(self) -> Iterator[str]:
        wanted, gone = _settings(self.host, self.settings)
        yield from (problem for setting in gone for problem in setting.problems_of_undoing())
        yield from (problem for setting in wanted for problem in setting.problems())

    def findings(self) -> Iterator[Finding]:
        wanted, gone = _settings(self.host, self.settings)
        for setting in wanted:
            if isinstance(setting, File):
                yield from (_as_an_edit(setting, change) for change in setting.rotation())
        for setting in gone:
            yield Change(f"undo {setting}", partial(_undo, setting), setting.cost_of_undoing())
        yield from self._findings_of([setting for setting in wanted if not setting.is_last])

    def installs(self) -> Iterator[Change]:
        wanted, gone = _settings(self.host, self.settings)
        # A trial run cannot show what apt would do with other settings, or without a package that has left.
        if any(isinstance(setting, Package) for setting in gone) or any(
            _configures_apt(setting) and setting.is_edited for setting in wanted
        ):
            return
        for setting in wanted:
            if isinstance(setting, AptSource | Package):
                yield from setting.findings()

    @classmethod
    def undo(cls, host: Host) -> None:
        for setting in _settings(host, {})[1]:
            try:
                _undo(setting)
            except (Refusal, OSError) as error:
                warn(host, f"{setting} stays: {explained(error)}")


class LastOwnSettings(_OwnStep):
    waits_for_the_reboot = True  # These settings may need the driver that the reboot loads.

    def findings(self) -> Iterator[Finding]:
        wanted, _ = _settings(self.host, self.settings)
        yield from self._findings_of([setting for setting in wanted if setting.is_last])


def _settings(host: Host, section: Mapping[str, Any]) -> tuple[list[Setting[Any]], list[Setting[Any]]]:
    """The settings to apply and those to undo, each in its order."""
    kept, wanted, gone = ledger.Ledger(host), [], []
    for kind in _KINDS:
        given = section.get(kind.kind, {})
        wanted += sorted((kind(host, kept, name, given) for name in given), key=lambda each: each.place)
        gone += [kind(host, kept, name, given) for name in kept.names(kind.kind) if name not in given]
    # apt may need a login or a pin. A secret that is withdrawn must not wait for a drain.
    wanted.sort(key=lambda setting: not _configures_apt(setting))
    gone.reverse()
    gone.sort(key=lambda setting: not setting.notes.get("isSecret"))
    return wanted, gone


def _configures_apt(setting: Setting[Any]) -> bool:
    return isinstance(setting, File) and setting.name.startswith("/etc/apt/")


def _as_an_edit(setting: Setting[Any], change: Change) -> Change:
    """Enters the setting in the ledger first, so that it can be undone.

    If the change fails, a return to the earlier setting then counts as an edit too.
    """

    def apply() -> None:
        setting.note(applied="")
        change.apply()

    return replace(change, apply=apply)


def _undo(setting: Setting[Any]) -> None:
    for problem in setting.problems_of_undoing():
        raise Refusal(problem)
    setting.undo()
    setting.ledger.forget(setting.kind, setting.name)
