"""A step lists how a host differs from its spec. The runner reports or fixes the differences."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from ..contract.cost import Impact
from ..contract.host_spec import COSTS, HostSpec, SectionName, by_name
from .errors import Refusal
from .host import STATE_DIR, Host


@dataclass(frozen=True)
class Change:
    summary: str
    apply: Callable[[], object]
    impact: Impact = Impact.NONE
    is_drift: bool = True
    """False for cleaning up after the cluster itself, and for changes that a node can do without.

    If such a change has an impact, it waits for the node's next drain. Until then, `gpucluster check` lists
    it.
    """


@dataclass(frozen=True)
class Reboot:
    """The host's present state needs a reboot.

    `if_repeated` is the error to show if a reboot did not help.
    """

    reason: str
    if_repeated: str


@dataclass(frozen=True)
class Note:
    """A warning for the operator. The run goes on."""

    text: str


Finding = Change | Reboot | Note


def impact_of(finding: Finding) -> Impact:
    if isinstance(finding, Change):
        return finding.impact
    return Impact.REBOOT if isinstance(finding, Reboot) else Impact.NONE


def describe(finding: Finding) -> str:
    if isinstance(finding, Change):
        return finding.summary
    return f"a reboot ({finding.reason})" if isinstance(finding, Reboot) else finding.text


SectionT = TypeVar("SectionT", covariant=True)


class Step(Generic[SectionT]):
    """A step runs where the spec has its section. The type argument is that section's type."""

    section: ClassVar[SectionName]
    is_gradual: ClassVar[bool] = False
    """True for a step of many settings, which itself undoes those that have left.

    It also runs without its section while it `has_leftovers`. On a node that is in service, its changes are
    made in order, up to the first that has to wait. A later gradual step waits for an earlier one.
    """
    waits_for_the_reboot: ClassVar[bool] = False
    """True for a step that runs only after the reboot that an earlier step has asked for."""

    def __init__(self, host: Host, spec: HostSpec) -> None:
        self.host = host
        self.spec = spec
        self.settings: SectionT = by_name(spec).get(self.section, {})

    @classmethod
    def has_leftovers(cls, host: Host) -> bool:
        return False

    def has_edits(self) -> bool:
        """Whether an edit is still to be applied that the section's digest does not show, as of a secret."""
        return False

    def declared_findings(self) -> Iterator[Finding]:
        """The findings.

        Refuses any that costs more than the contract declares, and so more than `plan` showed.
        """
        declared = COSTS[self.section].worst
        for finding in self.findings():
            if impact_of(finding) > declared:
                raise Refusal(
                    f"{self.section}: the next change ({describe(finding)}) would cost "
                    f"{impact_of(finding).value}, but `gpucluster plan` shows at most {declared.value} for "
                    "this step. The change was not made. This is a bug in gpucluster; please report it."
                )
            yield finding

    def problems(self) -> Iterator[str]:
        """The problems that would stop the step. They are collected before anything on the host changes."""
        return iter(())

    def findings(self) -> Iterator[Finding]:
        """The differences between the host and the spec, in order. A correct host yields no change.

        The runner applies each change before it asks for the next one, but applies none when it only reports.
        So do not raise a `Refusal` here merely because an earlier change has not taken effect.
        """
        return iter(())

    def installs(self) -> Iterator[Change]:
        """The changes that only apt can prove to be possible. Preflight tries them out in a rehearsal.

        Apart from apt, these changes must not run any program that changes the host.
        """
        return iter(())

    def verify(self) -> None:
        """Raise a `Refusal` unless the result works. Called after all changes, when no reboot is due."""

    def labels(self) -> dict[str, str]:
        """The Node labels that this step adds, based on what it finds on the host."""
        return {}

    @classmethod
    def undo(cls, host: Host) -> None:
        """Remove what would hinder the host's next use. Called on a reset, or when the section is dropped."""

    def file(
        self,
        name: str,
        content: str,
        *,
        mode: int = 0o644,
        impact: Impact = Impact.NONE,
        then: Callable[[], object] | None = None,
    ) -> Iterator[Change]:
        """The change that gives a file this content and then calls `then`, such as a restart.

        If the agent is killed or the power fails between the two, a marker file makes the next run call
        `then`.
        """
        marker = f"{STATE_DIR}/pending{name}"

        def apply() -> None:
            if then:
                self.host.write(marker, "")
            self.host.write(name, content, mode)
            if then:
                then()
                self.host.remove(marker)

        if self.host.read(name) != content or (then and self.host.exists(marker)):
            yield Change(f"write {name}", apply, impact)
