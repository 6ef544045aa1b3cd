"""What all features and platforms add to one node."""

from .config.inventory import Node
from .config.stack import Stack
from .gpu import hami
from .gpu import host_spec as container_hosts
from .gpu import nodes as container_nodes
from .monitoring import hosts as monitored_hosts
from .network import firewall, secondary
from .nodes import copies
from .nodes.member_spec import Additions
from .platforms import gshare
from .storage import nodes as storage_nodes
from .virtualization import host_spec as vm_hosts
from .virtualization import nodes as vm_nodes


def additions_to(stack: Stack, node: Node) -> Additions:
    offers = container_nodes.offers(stack, node) | vm_nodes.offers(stack, node)
    return Additions(
        host_sections={
            name: section
            for feature in (container_hosts, vm_hosts, storage_nodes, secondary, copies)
            for name, section in feature.host_sections(stack, node).items()
        }
        | firewall.host_sections(stack)
        | monitored_hosts.host_sections(stack, node, offers),
        public_keys=storage_nodes.public_keys(node),
        mode_labels=container_nodes.node_labels(stack, node) | vm_nodes.node_labels(stack, node),
        labels=gshare.node_labels(stack, node),
        taints=(*gshare.node_taints(stack, node), *storage_nodes.node_taints(stack, node)),
        offers=offers,
        uncounted=vm_nodes.uncounted(stack, node),
        plugin=hami.plugin_on(stack, node),
    )
