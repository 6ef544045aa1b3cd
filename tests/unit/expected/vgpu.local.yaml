cp-1-edit:
  create: echo "$(date +%s) $$"
  request:
    agent: '...'
    secrets: '...'
    settings: 22e269ef15c023c7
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
    settings: 7ab164ba6bcd5f1b
identity:
  create: identity
  interpreter: as in cp-1-leave
  GPUCLUSTER_SECRETS:
  - keys
  request:
    cluster: stack
    hosts: as in cp-1-leave
    parked: []
l40s-01-edit:
  create: echo "$(date +%s) $$"
  request:
    agent: '...'
    secrets: '...'
    settings: 7f6c0dac8e57d009
l40s-01-leave:
  delete: leave
  interpreter: as in cp-1-leave
  GPUCLUSTER_SECRETS:
  - authority
  - keys
  request:
    cluster: stack
    hosts:
      l40s-01:
        host: 192.0.2.31
        hostKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f
        port: 22
        user: ubuntu
l40s-02-edit:
  create: echo "$(date +%s) $$"
  request:
    agent: '...'
    secrets: '...'
    settings: 9e7e62a2192f0434
l40s-02-leave:
  delete: leave
  interpreter: as in cp-1-leave
  GPUCLUSTER_SECRETS:
  - authority
  - keys
  request:
    cluster: stack
    hosts:
      l40s-02:
        host: 192.0.2.32
        hostKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f
        port: 22
        user: ubuntu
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
    l40s-01:
      generation: 0
      labels:
        node-role.kubernetes.io/worker: ''
      plugin: null
      ssh: 192.0.2.31:22
      taints: []
    l40s-02:
      generation: 0
      labels:
        node-role.kubernetes.io/worker: ''
      plugin: null
      ssh: 192.0.2.32:22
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
      l40s: 1
    nodes:
      cp-1:
        address: 192.0.2.11
        parked: false
        ssh: 192.0.2.11:22
      l40s-01:
        address: 192.0.2.31
        parked: false
        ssh: 192.0.2.31:22
      l40s-02:
        address: 192.0.2.32
        parked: false
        ssh: 192.0.2.32:22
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
      l40s-01:
        host: 192.0.2.31
        hostKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f
        port: 22
        user: ubuntu
      l40s-02:
        host: 192.0.2.32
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
    - gpu-operator
    - kube-flannel
    - kubevirt
    - local-path-storage
    classes: []
    flannel: true
    lookup:
      image: docker.io/library/busybox:1.37.0
      name: kubernetes.default.svc.cluster.local
      node: l40s-01
    nodes:
      cp-1: {}
      l40s-01:
        nvidia.com/NVIDIA_L40S-24Q: 4
        nvidia.com/gpu: 0
      l40s-02:
        nvidia.com/NVIDIA_L40S-24Q: 4
        nvidia.com/gpu: 0
    queues:
      teams:
        vms: []
