"""Labels, annotations and taints that stay on Nodes from one release to the next."""

ROLE_LABEL = "gpucluster.io/role"
"""Marks a Node as one that the stack file governs."""
OWNED_ANNOTATION = "gpucluster.io/owned"
SSH_ANNOTATION = "gpucluster.io/ssh"
PLUGIN_ANNOTATION = "gpucluster.io/plugin-settings"
PARKED_ANNOTATION = "gpucluster.io/parked"
CONTROL_PLANE_TAINT = "node-role.kubernetes.io/control-plane"
