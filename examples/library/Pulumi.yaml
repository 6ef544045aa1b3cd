name: rented-cluster
description: A cluster on servers that the same program rents
runtime:
  name: python
  options:
    toolchain: pip
    virtualenv: venv
config:
  pulumi:disable-default-providers:
    value: [kubernetes]
