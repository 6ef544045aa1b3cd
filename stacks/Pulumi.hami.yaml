# yaml-language-server: $schema=../docs/stack.schema.json
# GPUs for containers: one pool hands out parts of a card, the other whole cards.
config:
  gpucluster:topology: hami
  gpucluster:kubernetes:
    version: "1.36.5"
  gpucluster:ssh:
    user: ubuntu
  gpucluster:pools:
    control:
      role: control-plane
      nodes:
        cp-1: 192.0.2.11
    inference:
      gpu: {device: l40s, count: 2, sharing: fractional}
      nodes:
        l40s-01: 192.0.2.31
        l40s-02: 192.0.2.32
    training:
      gpu: {device: "10de:2330", count: 8, sharing: exclusive}
      rdma: true
      labels: {example.com/use: training}
      nodes:
        h100-01: 192.0.2.21
  gpucluster:namespaces:
    research: {}
