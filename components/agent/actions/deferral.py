"""A change that a run has left to the node: what the host keeps of it, and what the cluster is told."""

import json
import time
from dataclasses import asdict, dataclass

from ..contract.deferral import DEFERRED, FAILED_TURN, Deferred, deferred_on
from ..contract.member import MaintenanceLimits, MemberRequest
from ..contract.window import Window
from ..core.errors import Refusal
from ..core.host import STATE_DIR, Host
from ..core.runner import Runner
from ..kubernetes import control_plane, cordons, pods
from ..kubernetes.events import Events
from ..kubernetes.own_node import OwnNode
from ..system import turn_units

_PATH = f"{STATE_DIR}/deferred.json"
_LONGEST_CHANGE = 300
_FOR_TEAMS = (
    "{node} has maintenance to do, and waits for this pod to end. The pod is not disturbed. "
    "Before its maintenance, the node stops taking new pods."
)


@dataclass
class Deferral:
    request: MemberRequest
    change: str
    since: float
    failed_at: float = 0
    """When the change failed after it had begun. Only a run tries again, as each attempt may reboot."""
    not_before: float = 0
    errors: int = 0
    """How often its preflight or its drain has failed."""
    outdated_at: float = 0
    """When it first found that a run had prepared the host for other settings."""

    def save(self, host: Host) -> None:
        host.write(_PATH, json.dumps(asdict(self)), 0o600)

    def publish(self, own: OwnNode, behind: str) -> None:
        """Say on the Node what it waits for, and tell the teams whose work it is."""
        node, note = own.read(), Deferred(change=self.change, since=self.since, behind=behind)
        if deferred_on(node) == note:
            return
        is_cordoned = cordons.CHANGING in cordons.marks_of(node)
        events = Events(own, "gpucluster-maintenance", f"{self.since} {is_cordoned}")
        text = _FOR_TEAMS.format(node=self.request["node"]["name"])
        for pod in pods.awaited(own.pods(), self.request["maintenance"]["evictJobs"]):
            events.about_pod(pod, "MaintenancePending", text)
        failure = {FAILED_TURN: str(self.failed_at)} if self.failed_at else {}
        own.annotate({DEFERRED: json.dumps(note), **failure})


def load(host: Host) -> Deferral | None:
    return Deferral(**json.loads(text)) if (text := host.read(_PATH)) else None


def why_not(request: MemberRequest, runner: Runner) -> str:
    """Why the run needs the change, so that it cannot be left to the node. Empty if it can."""
    if request["maintenance"].get("waits"):
        return "`maintenance.whenBusy` is wait"
    if not runner.spec["node"]["mayReboot"]:
        return "`maintenance.reboot` is false, and nobody would be there to reboot it"
    if runner.is_switching:
        return "the run replaces the add-ons of its old mode"
    if "kubeadm" in request and (runner.is_upgrading or control_plane.edited(request, runner.record)):
        return "the add-ons and the workers need the new control plane"
    return "it is quarantined" if runner.postpones else ""


def begin(host: Host, own: OwnNode, request: MemberRequest, change: str, behind: str) -> None:
    """The newest request replaces an earlier one."""
    earlier = load(host)
    deferral = Deferral(request, change[:_LONGEST_CHANGE], earlier.since if earlier else time.time())
    turn_units.start_timer(host)
    deferral.save(host)
    deferral.publish(own, behind)


def end(host: Host, own: OwnNode, keeps_the_service: bool) -> None:
    """The change is made, withdrawn, or taken over by a run."""
    own.annotate({DEFERRED: None})
    host.remove(_PATH)
    turn_units.remove_timer(host, with_the_service=not keeps_the_service)


def closed_window(limits: MaintenanceLimits) -> str:
    """The window in words, unless a drain may begin now."""
    if "window" not in limits:
        return ""
    window = Window.parse(limits["window"])
    try:
        return "" if window.is_open(time.time()) else f"`maintenance.window` ({window})"
    except KeyError:
        raise Refusal(
            f"the host does not know the time zone {window.zone} of `maintenance.window`. Install tzdata "
            "on it, or give the window in UTC. The node was not drained."
        ) from None
