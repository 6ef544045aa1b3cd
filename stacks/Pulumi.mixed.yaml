# Whole HGX nodes for virtual machines, beside shared cards for containers.
# The addresses are examples: replace them with your own.
config:
  gpucluster:ssh: {user: ubuntu}
  gpucluster:pools:
    control:
      role: control-plane
      nodes: {cp-1: 192.0.2.11}
    h100:
      gpu: {device: h100-sxm, count: 8, mode: passthrough}   # the board's four NVSwitches go with it
      hostDevices:
        - {device: "15b3:1021", count: 8}                    # ConnectX-7, not counting the uplink
      nodes:
        h100-01: 192.0.2.21
        h100-02: 192.0.2.22
    l40s:
      gpu: {device: l40s, count: 2, mode: hami}
      nodes: {l40s-01: 192.0.2.31}
  gpucluster:namespaces:
    notebooks: {}
    vms: {}
  gpucluster:monitoring: {prometheus: install}
