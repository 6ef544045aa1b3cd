"""Stacks of any size, whose hosts are never contacted."""

import base64
import hashlib
from ipaddress import IPv4Address
from typing import Any

_FIRST_ADDRESS = IPv4Address("198.18.0.1")
_KEY_HEAD = b"\0\0\0\x0bssh-ed25519\0\0\0\x20"


def fleet(size: int) -> dict[str, Any]:
    """Three control planes and HAMi workers, each written out with its host key: the largest form."""
    nodes = [
        {"address": str(_FIRST_ADDRESS + number), "hostKey": _host_key(number)} for number in range(size)
    ]
    return {
        "kubernetes": {"apiAddress": str(_FIRST_ADDRESS + size), "podCidr": "10.128.0.0/14"},
        "pools": {
            "control": {"role": "control-plane", "nodes": _named("cp", nodes[:3])},
            "l40s": {
                "gpu": {"device": "l40s", "count": 8, "mode": "hami"},
                "nodes": _named("gpu", nodes[3:]),
            },
        },
    }


def _named(prefix: str, nodes: list[dict[str, str]]) -> dict[str, dict[str, str]]:
    return {f"{prefix}-{number:03}": node for number, node in enumerate(nodes, 1)}


def _host_key(number: int) -> str:
    return "ssh-ed25519 " + base64.b64encode(_KEY_HEAD + hashlib.sha256(b"%d" % number).digest()).decode()
