# yaml-language-server: $schema=../docs/stack.schema.json
# Two teams on shared GPUs, with the company's login.
config:
  gpucluster:ssh:
    user: ubuntu
  gpucluster:kubernetes:
    oidc:
      issuerUrl: https://login.example.com
      clientId: kubernetes
      adminGroups: [platform]
  gpucluster:pools:
    control:
      role: control-plane
      nodes:
        cp-1: 192.0.2.11
    shared:
      gpu: {device: l40s, count: 2}
      nodes:
        l40s-01: 192.0.2.31
    whole:
      gpu: {device: h100-sxm, count: 8, sharing: exclusive}
      nodes:
        h100-01: 192.0.2.21
  gpucluster:namespaces:
    research:
      members: {groups: [research]}
      quota:
        gpus: {shared: 4, whole: 8}
        memory: 512Gi
    serving:
      members: {groups: [serving]}
      quota:
        gpus: {shared: 10}
        gpuMemory: 48Gi
