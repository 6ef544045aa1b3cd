# yaml-language-server: $schema=../docs/stack.schema.json
# One machine: its own control plane, with its GPUs shared between containers.
config:
  gpucluster:ssh:
    user: ubuntu
  gpucluster:pools:
    gpu:
      gpu: {device: l40s, count: 2}
      nodes:
        gpu-1: 192.0.2.11
