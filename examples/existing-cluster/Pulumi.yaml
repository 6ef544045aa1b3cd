name: gpu-addons
description: HAMi or KubeVirt on a cluster that is already there
runtime:
  name: python
  options:
    toolchain: pip
    virtualenv: venv
config:
  pulumi:disable-default-providers:
    value: [kubernetes]
