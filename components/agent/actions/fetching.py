"""Downloads what a node's change needs while the node is still in service."""

from contextlib import suppress

from ..contract.member import MemberRequest
from ..core.errors import Refusal
from ..core.host import Host
from ..core.report import say, warn
from ..core.runner import Runner
from ..steps.packages import KubernetesPackages
from ..system import apt
from ..system.rehearsal import rehearse
from . import images


def fetch_ahead(host: Host, runner: Runner, request: MemberRequest) -> None:
    """A download that fails here is tried again by the change itself."""
    if any(any(step.installs()) for step in runner.steps):
        say(host, "download the packages")
        for problem in rehearse(host, runner.steps, downloads=True):
            warn(host, f"its packages could not be downloaded before its drain: {problem}")
    if runner.is_upgrading:
        images.pull_for_an_upgrade(host, runner.spec, request)


def fetch_lists(host: Host, runner: Runner) -> None:
    """Read the new version's repository just before the cordon, as apt's lists count as fresh only briefly.

    This installs nothing. If it fails, the change itself tries again and reports why.
    """
    packages = KubernetesPackages(host, runner.spec)
    if runner.is_upgrading and any(packages.installs()):
        with suppress(Refusal):
            for change in packages.repository():
                change.apply()
            apt.update(host)
