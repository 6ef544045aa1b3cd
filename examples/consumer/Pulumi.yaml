name: gpu-work
description: Starts a GPU job or VM on a cluster that another stack made
runtime:
  name: python
  options:
    toolchain: pip
    virtualenv: venv
config:
  pulumi:disable-default-providers:
    value: [kubernetes]
