"""Labels, annotations and taints that stay on Nodes from one release to the next."""

from ..agent.kubernetes import own_node

ROLE_LABEL = "gpucluster.io/role"
"""Marks a Node as one that the stack file governs."""
OWNED_ANNOTATION = "gpucluster.io/owned"
SSH_ANNOTATION = "gpucluster.io/ssh"
PLUGIN_ANNOTATION = own_node.PLUGIN_SETTINGS
PROBE_LABEL = "gpucluster.io/probe"
CONTROL_PLANE_TAINT = "node-role.kubernetes.io/control-plane"
