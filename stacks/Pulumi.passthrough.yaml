# yaml-language-server: $schema=../docs/stack.schema.json
# Whole GPUs for virtual machines, with InfiniBand, under three control planes.
config:
  gpucluster:topology: passthrough
  gpucluster:kubernetes:
    version: "1.36.5"
    apiAddress: 192.0.2.10  # A free address on the control planes' network.
  gpucluster:ssh:
    user: ubuntu
  gpucluster:pools:
    control:
      role: control-plane
      nodes:
        cp-1: 192.0.2.11
        cp-2: 192.0.2.12
        cp-3: 192.0.2.13
    h100:
      gpu: {device: "10de:2330", count: 8}
      hostDevices:
        - {device: "15b3:1021", count: 8, resourceName: mellanox.com/cx7_ib_pf}
      nodes:
        h100-01: 192.0.2.21
        h100-02: 192.0.2.22
  gpucluster:namespaces:
    machines: {}
