edit:
  create: echo "$(date +%s) $$"
  request:
    program: '...'
    settings: 72db79114dc43873
gpu-1-edit:
  create: echo "$(date +%s) $$"
  request:
    agent: '...'
    secrets: '...'
    settings: 03dfe79bc2abb577
gpu-1-leave:
  delete: leave
  interpreter:
  - /bin/sh
  - -c
  - for python in "$PULUMI_PYTHON_CMD" venv/bin/python .venv/bin/python "$VIRTUAL_ENV/bin/python" python3; do command
    -v "$python" >/dev/null && exec "$python" -m components.nodes.tasks "$1"; done; echo No Python was found. Set
    PULUMI_PYTHON_CMD. >&2; exit 127
  - gpucluster
  GPUCLUSTER_SECRETS:
  - authority
  - keys
  request:
    cluster: stack
    hosts:
      gpu-1:
        host: 192.0.2.11
        hostKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f
        port: 22
        user: ubuntu
identity:
  create: identity
  interpreter: as in gpu-1-leave
  GPUCLUSTER_SECRETS:
  - keys
  request:
    cluster: stack
    hosts: as in gpu-1-leave
    parked: []
labels:
  create: labels
  interpreter: as in gpu-1-leave
  GPUCLUSTER_EDIT: '...'
  GPUCLUSTER_SECRETS:
  - kubeconfig
  request:
    gpu-1:
      generation: 0
      labels: {}
      plugin:
        namespace: hami-system
        selector: app.kubernetes.io/component=hami-device-plugin
        settings: 8435689f9d30b84b
      ssh: 192.0.2.11:22
      taints: []
roster:
  create: roster
  interpreter: as in gpu-1-leave
  GPUCLUSTER_EDIT: '...'
  GPUCLUSTER_SECRETS:
  - keys
  - kubeconfig
  request:
    drainSeconds: 1800
    evictJobs: false
    hosts: as in gpu-1-leave
    knownReleases:
    - local-path-provisioner
    - gshare-storage
    mostQuarantined:
      gpu: 1
    nodes:
      gpu-1:
        address: 192.0.2.11
        parked: false
        ssh: 192.0.2.11:22
    retire: []
    storageReleases:
    - local-path-provisioner
teardown:
  delete: teardown
  interpreter: as in gpu-1-leave
  GPUCLUSTER_SECRETS:
  - authority
  - keys
  request:
    cluster: stack
    hosts: as in gpu-1-leave
verify:
  create: verify
  interpreter: as in gpu-1-leave
  GPUCLUSTER_EDIT: '...'
  GPUCLUSTER_SECRETS:
  - kubeconfig
  request:
    addOns:
    - gpu-operator
    - hami-system
    - kube-flannel
    - local-path-storage
    classes: []
    flannel: true
    lookup:
      image: docker.io/library/busybox:1.37.0
      name: kubernetes.default.svc.cluster.local
      node: gpu-1
    nodes:
      gpu-1:
        nvidia.com/gpu: 20
