cp-1-edit:
  create: echo "$(date +%s) $$"
  request:
    agent: '...'
    secrets: '...'
    settings: f7215075d8a7f429
cp-1-leave:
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
      cp-1:
        host: 192.0.2.11
        hostKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f
        port: 22
        user: ubuntu
edit:
  create: echo "$(date +%s) $$"
  request:
    program: '...'
    settings: 4e9977222c2b858c
h100-01-edit:
  create: echo "$(date +%s) $$"
  request:
    agent: '...'
    secrets: '...'
    settings: 196939fb02a446dd
h100-01-leave:
  delete: leave
  interpreter: as in cp-1-leave
  GPUCLUSTER_SECRETS:
  - authority
  - keys
  request:
    cluster: stack
    hosts:
      h100-01:
        host: 192.0.2.21
        hostKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f
        port: 22
        user: ubuntu
identity:
  create: identity
  interpreter: as in cp-1-leave
  GPUCLUSTER_SECRETS:
  - keys
  request:
    cluster: stack
    hosts: as in cp-1-leave
    parked: []
labels:
  create: labels
  interpreter: as in cp-1-leave
  GPUCLUSTER_EDIT: '...'
  GPUCLUSTER_SECRETS:
  - kubeconfig
  request:
    cp-1:
      generation: 0
      labels: {}
      plugin: null
      ssh: 192.0.2.11:22
      taints:
      - effect: NoSchedule
        key: node-role.kubernetes.io/control-plane
    h100-01:
      generation: 0
      labels:
        node-role.kubernetes.io/worker: ''
      plugin: null
      ssh: 192.0.2.21:22
      taints: []
roster:
  create: roster
  interpreter: as in cp-1-leave
  GPUCLUSTER_EDIT: '...'
  GPUCLUSTER_SECRETS:
  - keys
  - kubeconfig
  request:
    drainSeconds: 1800
    evictJobs: false
    hosts: as in cp-1-leave
    knownReleases:
    - local-path-provisioner
    - gshare-storage
    mostQuarantined:
      h100: 1
    nodes:
      cp-1:
        address: 192.0.2.11
        parked: false
        ssh: 192.0.2.11:22
      h100-01:
        address: 192.0.2.21
        parked: false
        ssh: 192.0.2.21:22
    retire: []
    storageReleases:
    - local-path-provisioner
teardown:
  delete: teardown
  interpreter: as in cp-1-leave
  GPUCLUSTER_SECRETS:
  - authority
  - keys
  request:
    cluster: stack
    hosts:
      cp-1:
        host: 192.0.2.11
        hostKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f
        port: 22
        user: ubuntu
      h100-01:
        host: 192.0.2.21
        hostKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f
        port: 22
        user: ubuntu
verify:
  create: verify
  interpreter: as in cp-1-leave
  GPUCLUSTER_EDIT: '...'
  GPUCLUSTER_SECRETS:
  - kubeconfig
  request:
    addOns:
    - cdi
    - kube-flannel
    - kube-system/multus
    - kube-system/nvidia-kubevirt-gpu-dp-daemonset
    - kube-system/ovscni
    - kubevirt
    - local-path-storage
    - metallb-system
    - release multus
    - release ovs-cni
    - release whereabouts
    classes: []
    flannel: true
    lookup:
      image: docker.io/library/busybox:1.37.0
      name: kubernetes.default.svc.cluster.local
      node: h100-01
    nodes:
      cp-1: {}
      h100-01:
        mellanox.com/cx7_ib_pf: 8
        nvidia.com/GH100_H100_NVSWITCH: 4
        nvidia.com/GH100_H100_SXM5_80GB: 8
        nvidia.com/gpu: 0
    queues:
      teams:
        cosmic-ac: []
