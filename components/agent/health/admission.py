"""What a run demands of a node's cards and ports before it lets the node take work."""

from ..contract.health import CONDITION, HEALTHY, REASONS, condition_of
from ..contract.host_spec import HostSpec
from ..core.errors import Refusal
from ..core.host import Host
from ..core.report import warn
from ..kubernetes import cordons
from ..kubernetes.own_node import OwnNode
from . import quick_test
from .ledger import load_ledger
from .roll import Roll


def require_sound(host: Host, spec: HostSpec) -> None:
    if "health" not in spec or not (found := "; ".join(map(str, quick_test.failures(host, spec)))):
        return
    if not spec["health"]["quarantine"]:
        warn(host, f"it takes work, as `health.quarantine` is false, but its quick test found: {found}.")
        return
    raise Refusal(
        f"it takes no work, as its quick test found: {found}. Reboot it or have it serviced, and run again. "
        "To go on without it, park it."
    )


def require_no_known_fault(host: Host, spec: HostSpec) -> None:
    """The watcher does not quarantine a parked node, but remembers its faults."""
    if "health" in spec and spec["health"]["quarantine"] and (faults := load_ledger(host).fatal):
        name = spec["node"]["name"]
        raise Refusal(
            f"{'; '.join(map(str, faults))}. Reboot it, run `gpucluster release {name}`, and run again."
        )


def forget(host: Host, own: OwnNode) -> None:
    """Remove what a watcher left in the cluster, from a node that no longer has GPUs."""
    if condition_of(node := own.read()).get("status") == "True":
        own.uncordon_for(cordons.QUARANTINED)
        Roll(host, node["metadata"]["name"]).leave()
        own.set_condition({"type": CONDITION, "status": "False", "reason": REASONS[HEALTHY], "message": ""})
