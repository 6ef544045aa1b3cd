"""What `gpucluster health`, `test` and `release` ask of a host."""

from ..contract.health import TESTING, WATCHER_UNIT, NodeHealth
from ..contract.host_spec import HostSpec
from ..contract.requests import NodeRequest
from ..core.errors import Refusal
from ..core.host import Host
from ..core.ownership import check_owner
from ..core.record import is_member, load_record, stored_spec
from ..health import quick_test, summary
from ..health.care import RELEASE_REQUEST
from ..health.ledger import load_ledger
from ..health.repair import LONGEST_TEST
from ..health.trial import UNFINISHED_CHANGE

_LONGEST_WAIT_FOR_THE_WATCHER = 60


def watched_spec(host: Host, request: NodeRequest) -> HostSpec:
    record = load_record(host)
    check_owner(host, record, request["cluster"], request["node"])
    if not is_member(host, record) or "health" not in (spec := stored_spec(host)):
        raise Refusal("it has no watcher yet. Run `pulumi up`.")
    return spec


def read(host: Host, request: NodeRequest) -> NodeHealth:
    watched_spec(host, request)
    return summary.of_host(host, request["node"])


def test(host: Host, request: NodeRequest) -> list[tuple[str, str]]:
    """Each failure's signal, and the failure in words."""
    found = quick_test.failures(host, watched_spec(host, request), patience=0)
    return [(sighting.signal, str(sighting)) for sighting in found]


def release(host: Host, request: NodeRequest) -> NodeHealth:
    """The watcher does the work, so it goes on if the connection is lost."""
    watched_spec(host, request)
    host.write(RELEASE_REQUEST, "")
    if not host.wait_for(lambda: not host.exists(RELEASE_REQUEST), _LONGEST_WAIT_FOR_THE_WATCHER):
        host.remove(RELEASE_REQUEST)
        raise Refusal(
            "it was not released, as its watcher is not running or cannot reach the API. "
            f"See `journalctl -u {WATCHER_UNIT}` on the host."
        )

    def has_an_outcome() -> bool:
        ledger = load_ledger(host)
        return ledger.stage != TESTING or ledger.waits_for.endswith((" to end", UNFINISHED_CHANGE))

    host.wait_for(has_an_outcome, LONGEST_TEST + 300, pause=1)
    return summary.of_host(host, request["node"])
