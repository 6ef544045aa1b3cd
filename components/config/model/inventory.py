"""Nodes, with the settings that they inherit from their pool and from the stack."""

from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import SecretStr

from .gpu import ModeName
from .pools import NodeEntry, Pool, Role, Taint
from .ssh import Ssh


@dataclass(frozen=True)
class Login:
    """One SSH hop. If it has no private key, the SSH agent is used."""

    host: str
    port: int
    user: str
    private_key: SecretStr | None
    host_key: str | None
    """The stack file's host key, if it has one. `host_keys.hops.with_keys` later fills in
    the missing keys."""
    bastion: "Login | None" = None
    trust_first_contact: bool = False


@dataclass(frozen=True)
class Node:
    name: str
    address: str
    role: Role
    pool_name: str
    pool: Pool
    mode: ModeName | None
    login: Login
    labels: dict[str, str]
    taints: list[Taint]
    schedulable: bool
    generation: int
    parked: bool
    parked_for: str = ""


def resolve_nodes(pools: Mapping[str, Pool], ssh: Ssh, topology: ModeName) -> list[Node]:
    alone = sum(len(pool.nodes) for pool in pools.values()) == 1
    default_role: Role = "control-plane" if alone else "worker"
    has_workers = any(pool.nodes and (pool.role or default_role) == "worker" for pool in pools.values())
    nodes = []
    for pool_name, pool in pools.items():
        role = pool.role or default_role
        needed_for_work = role == "worker" or bool(pool.gpu) or (role == "control-plane" and not has_workers)
        for name, entry in pool.nodes.items():
            taints = {(taint.key, taint.effect): taint for taint in [*pool.taints, *entry.taints]}
            nodes.append(
                Node(
                    name=name,
                    address=entry.address,
                    role=role,
                    pool_name=pool_name,
                    pool=pool,
                    mode=(pool.gpu.mode or topology) if pool.gpu else None,
                    login=_login(entry, [entry.ssh, pool.ssh, ssh]),
                    labels=pool.labels | entry.labels,
                    taints=list(taints.values()),
                    schedulable=needed_for_work if pool.schedulable is None else pool.schedulable,
                    generation=entry.generation,
                    parked=bool(entry.parked),
                    parked_for=entry.parked if isinstance(entry.parked, str) else "",
                )
            )
    return sorted(nodes, key=lambda node: node.name)


def _login(entry: NodeEntry, layers: list[Ssh]) -> Login:
    user = next((layer.user for layer in layers if layer.user), "root")
    port = next((layer.port for layer in layers if layer.port), 22)
    key = next((layer.private_key for layer in layers if layer.private_key), None)
    jump = next((layer.bastion for layer in layers if layer.bastion), None)
    is_new = next(
        (layer.trust_first_contact for layer in layers if layer.trust_first_contact is not None), False
    )
    bastion = None
    if jump:
        bastion = Login(
            jump.host,
            jump.port,
            jump.user or user,
            jump.private_key or key,
            jump.host_key,
            trust_first_contact=jump.trust_first_contact,
        )
    return Login(entry.ssh.host or entry.address, port, user, key, entry.host_key, bastion, is_new)
