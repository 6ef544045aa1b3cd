"""The newest request that a run sent, for a node that must finish its change when no run is connected."""

import json

from ..contract.member import MemberRequest
from ..core.host import HEALTH_DIR, Host
from ..core.record import PREPARED_PATH, stored_spec
from ..shared.digest import digest

_REQUEST, _OWED = f"{HEALTH_DIR}/member.json", f"{HEALTH_DIR}/turn-owed"


def keep(host: Host, request: MemberRequest) -> None:
    host.write(_REQUEST, json.dumps(request), 0o600)


def newest(host: Host) -> MemberRequest | None:
    request: MemberRequest | None = json.loads(host.read(_REQUEST) or "null")
    return request


def owe_a_turn(host: Host, failure: str = "") -> None:
    """A run has passed this node over. `failure` says why the node's own attempt to catch up failed."""
    host.write(_OWED, failure, 0o600)


def owes_a_turn(host: Host) -> bool:
    return host.exists(_OWED)


def due(host: Host) -> MemberRequest | None:
    """The request to catch up with. None if a run ended before it sent one, as the next run then goes on."""
    request = newest(host) if owes_a_turn(host) else None
    return request if request and request["prepared"] == digest(stored_spec(host, PREPARED_PATH)) else None


def failure(host: Host) -> str:
    return host.read(_OWED) or ""


def settle(host: Host) -> None:
    host.remove(_OWED)
