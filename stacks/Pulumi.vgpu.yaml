# Slices of L40S cards in virtual machines. The addresses are examples: replace them with your own.
#
# NVIDIA licenses the vGPU Manager and does not let anyone pass it on. Build its image into a registry
# of your own, then add that registry's login and your licence token:
#   pulumi config set --path vgpu.manager.login.username NAME
#   pulumi config set --secret --path vgpu.manager.login.password
#   pulumi config set --secret --path vgpu.licence < client_configuration_token.tok
config:
  gpucluster:topology: vgpu
  gpucluster:ssh: {user: ubuntu}
  gpucluster:vgpu:
    manager:
      image: registry.example.com/nvidia/vgpu-manager:580.126.08   # without the OS suffix
  gpucluster:pools:
    control:
      role: control-plane
      nodes: {cp-1: 192.0.2.11}
    l40s:
      gpu: {device: l40s, count: 2, profile: L40S-24Q}   # two on each card, as nvidia.com/NVIDIA_L40S-24Q
      nodes:
        l40s-01: 192.0.2.31
        l40s-02: 192.0.2.32
  gpucluster:namespaces:
    vms: {}
