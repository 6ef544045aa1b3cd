name: gpucluster
description: Turns bare servers into a GPU Kubernetes cluster
runtime:
  name: python
  options:
    toolchain: pip
    virtualenv: venv
# Older engines do not run a command again after a reboot.
requiredPulumiVersion: ">=3.244.0"
stackConfigDir: stacks
config:
  # Nothing may fall back on whichever cluster the operator's own kubeconfig names.
  pulumi:disable-default-providers:
    value: [kubernetes]
