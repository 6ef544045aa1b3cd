# yaml-language-server: $schema=../docs/stack.schema.json
# Whole nodes in VMs for CosmicAC, with its overlay. Add the login for its images:
#   pulumi config set --path namespaces.cosmic-ac.registry.server ghcr.io
#   pulumi config set --path namespaces.cosmic-ac.registry.username acme
#   pulumi config set --path namespaces.cosmic-ac.registry.token --secret
config:
  gpucluster:platforms: [cosmicac]
  gpucluster:cosmicac:
    overlay: true
  gpucluster:ssh:
    user: ubuntu
  gpucluster:pools:
    control:
      role: control-plane
      nodes:
        cp-1: 192.0.2.11
    h100:
      gpu: {device: h100-sxm, count: 8}
      hostDevices:
        - {device: "15b3:1021", count: 8}
      nodes:
        h100-01: 192.0.2.21
  gpucluster:network:
    loadBalancer:
      addresses: [192.0.2.200-192.0.2.220]
  gpucluster:namespaces:
    cosmic-ac: {}
