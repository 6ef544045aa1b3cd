"""How a control plane reaches the hosts that offer to store copies of its snapshots.

These hosts are looked up in the API and not listed in the control plane's spec, so that adding a node does
not change the spec of any other node.
"""

import base64
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address
from typing import Any

from ..core.errors import Refusal
from ..core.host import SECRETS_DIR, Host
from ..kubernetes.api import readiness
from ..kubernetes.cordons import PARKED
from . import names

_HOST_KEY = re.compile(r"[a-z0-9-]+ [A-Za-z0-9+/=]+")
_KNOWN_HOSTS = "/run/gpucluster/holder.known_hosts"
_SSH_OPTIONS = (
    "BatchMode=yes",
    "IdentitiesOnly=yes",
    "ConnectTimeout=10",
    "ServerAliveInterval=15",
    "LogLevel=ERROR",
    "StrictHostKeyChecking=yes",
    "HostKeyAlias=holder",
    "UpdateHostKeys=no",
    f"UserKnownHostsFile={_KNOWN_HOSTS}",
    "GlobalKnownHostsFile=/dev/null",
)
# The answer of a host that stores copies must not be able to fill a control plane's memory.
_BOUNDED_SSH = ("sh", "-c", 'ssh "$@" 2>&1 | head -c 4000000', "ssh")


@dataclass(frozen=True)
class Holder:
    host: Host
    node: str
    address: IPv4Address
    port: int
    host_keys: tuple[str, ...]

    def names(self) -> list[str]:
        return self._ask({"action": "list"})

    def put(self, name: str, content: bytes) -> None:
        self._ask({"action": "put", "name": name, "size": len(content)}, content)

    def delete(self, name: str) -> None:
        self._ask({"action": "delete", "name": name})

    def _ask(self, request: Mapping[str, Any], content: bytes = b"") -> list[str]:
        self.host.write(_KNOWN_HOSTS, "".join(f"holder {key}\n" for key in self.host_keys))
        result = self.host.attempt(
            *_BOUNDED_SSH,
            "-T",
            "-F",
            "none",
            "-i",
            f"{SECRETS_DIR}/{names.PRIVATE_KEY}",
            *(f"-o{option}" for option in _SSH_OPTIONS),
            "-p",
            str(self.port),
            f"{names.ACCOUNT}@{self.address}",
            "copies",
            stdin=f"{json.dumps(request)}\n{base64.b64encode(content).decode()}",
            timeout=900 if content else 60,
        )
        last = (result.stdout + result.stderr).strip().rpartition("\n")[2]
        with suppress(ValueError, RecursionError):
            match json.loads(last):
                case {"names": list(held)}:
                    return names.among(held)
                case {"error": str(reason)}:
                    raise Refusal(reason[:300])
        raise Refusal(
            f"SSH as {names.ACCOUNT} to {self.address}:{self.port} failed ({last[:300]}). "
            "Let that account in from the control planes"
        )


def in_order(host: Host, nodes: Iterable[Mapping[str, Any]]) -> list[Holder]:
    """The oldest Node first, so that the copies stay where they are when nodes are added."""
    holders = []
    for node in sorted(
        nodes, key=lambda node: (node["metadata"]["creationTimestamp"], node["metadata"]["name"])
    ):
        # A node writes its own offer, so one that makes no sense is passed over.
        with suppress(KeyError, ValueError, TypeError, IndexError, OverflowError, RecursionError):
            if _is_fit(node):
                holders.append(_offered(host, node))
    return holders


def _is_fit(node: Mapping[str, Any]) -> bool:
    conditions = {item["type"]: item["status"] for item in node["status"]["conditions"]}
    is_parked = PARKED in node["metadata"]["annotations"]
    return readiness(node) == "True" and conditions.get("DiskPressure") != "True" and not is_parked


def _offered(host: Host, node: Mapping[str, Any]) -> Holder:
    offer = json.loads(node["metadata"]["annotations"][names.OFFER_ANNOTATION])
    addresses = [item["address"] for item in node["status"]["addresses"] if item["type"] == "InternalIP"]
    keys = tuple(key for key in offer["hostKeys"] if _HOST_KEY.fullmatch(key))
    return Holder(host, node["metadata"]["name"], IPv4Address(addresses[0]), int(offer["port"]), keys)
