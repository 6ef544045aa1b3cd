"""What follows from the stack's networks: how Traefik is exposed, and which node has which bridge."""

from .inventory import Node
from .network import Exposure, SecondaryNetwork
from .stack import Stack


def exposure(stack: Stack) -> Exposure:
    return stack.network.ingress.expose or ("node-port" if "gshare" in stack.platforms else "none")


def bridge_of(name: str, network: SecondaryNetwork) -> str:
    return network.bridge or f"br-{name}"


def members(stack: Stack, network: SecondaryNetwork) -> list[Node]:
    if network.pools:
        return [node for node in stack.nodes if node.pool_name in network.pools]
    return [node for node in stack.nodes if node.schedulable]


def namespaces_of(stack: Stack, network: SecondaryNetwork) -> list[str]:
    return sorted(set(network.namespaces or stack.namespaces)) or ["default"]


def uses_multus(stack: Stack) -> bool:
    return bool(stack.network.secondary) or stack.cosmicac.overlay


def uses_whereabouts(stack: Stack) -> bool:
    return any(network.range for network in stack.network.secondary.values()) or stack.cosmicac.overlay
