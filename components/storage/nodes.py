"""What storage asks of each node."""

from typing import Any

from ..agent.steps.storage.account import KEY_NAME
from ..config.classes import nfs_clients, shared_classes, zfs_servers
from ..config.inventory import Node
from ..config.pools import Taint
from ..config.stack import Stack


def host_sections(stack: Stack, node: Node) -> dict[str, Any]:
    sections: dict[str, Any] = {"nfsClient": {}} if shared_classes(stack) else {}
    for server in zfs_servers(stack) if node.pool.zfs else ():
        if server.node.name == node.name:
            clients = nfs_clients(stack)
            disks = server.zfs.model_dump(include={"disks", "layout", "wipe"})
            sections |= {
                "zfs": {"pool": server.pool, **disks}
                | ({"arcMib": server.arc_mib} if server.arc_mib else {}),
                "nfsExports": {"volumes": server.volumes, "snapshots": server.snapshots, "clients": clients},
                "csiAccount": {"name": server.account, "clients": clients},
            }
    return sections


def public_keys(node: Node) -> tuple[str, ...]:
    return (KEY_NAME,) if node.pool.zfs else ()


def node_taints(stack: Stack, node: Node) -> list[Taint]:
    # gShare brings a taint of its own, and its pods tolerate no other.
    if node.role != "storage" or node.schedulable or "gshare" in stack.platforms:
        return []
    return [Taint(key="gpucluster.io/role", value="storage", effect="NoSchedule")]
