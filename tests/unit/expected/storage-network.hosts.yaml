cp-1-claim:
  request:
    authority: '[secret]'
    cluster: '[secret]'
    files:
      ca.crt: '[secret]'
      ca.key: '[secret]'
      copies.key: '[secret]'
      encryption.key: '[secret]'
      etcd-ca.crt: '[secret]'
      etcd-ca.key: '[secret]'
      front-proxy-ca.crt: '[secret]'
      front-proxy-ca.key: '[secret]'
      not-before: '[secret]'
      sa.key: '[secret]'
      sa.pub: '[secret]'
    node: '[secret]'
    removals: '[secret]'
cp-1-member:
  create: python3 AGENT member 12ae32cb1ec02d01
  request:
    cluster: stack
    firstLabels: {}
    kubeProxy:
      apiVersion: kubeproxy.config.k8s.io/v1alpha1
      kind: KubeProxyConfiguration
      mode: iptables
    kubeadm:
      apiServer:
        certSANs: []
        extraArgs:
        - name: encryption-provider-config
          value: /etc/kubernetes/encryption/config.json
        extraVolumes:
        - hostPath: /etc/kubernetes/encryption
          mountPath: /etc/kubernetes/encryption
          name: encryption
          readOnly: true
      apiVersion: kubeadm.k8s.io/v1beta4
      clusterName: stack
      controlPlaneEndpoint: api.gpucluster.internal:6443
      kind: ClusterConfiguration
      kubernetesVersion: v1.36.5
      networking:
        podSubnet: 10.244.0.0/16
        serviceSubnet: 10.96.0.0/12
    leads: true
    maintenance:
      drainSeconds: 1800
      evictJobs: false
      maxUnavailable: 1
      rebootSeconds: 1200
    modeLabels: {}
    node:
      address: 192.0.2.11
      generation: 0
      name: cp-1
    peers: []
    plainLabels:
      gpucluster.io/pool: control
      gpucluster.io/role: control-plane
    prepared: 1116aa76a9162cfc
    registration:
      criSocket: unix:///run/containerd/containerd.sock
      imagePullSerial: false
      name: cp-1
      taints:
      - effect: NoSchedule
        key: node-role.kubernetes.io/control-plane
    resources: {}
    retired: []
cp-1-prepare:
  create: python3 AGENT prepare 12ae32cb1ec02d01
  request:
    api:
      address: 192.0.2.11
    certificates:
      renewWithinSeconds: 7884000
    cluster: stack
    containerd:
      environment: {}
      nvidiaRuntime: false
      package: containerd
      pauseImage: registry.k8s.io/pause:3.10.2
      settings: {}
    copies:
      toHost: true
    fixed:
      addons.flannel.values.flannel.backend: vxlan
      address: 192.0.2.11
      containerd.dataFolder: /var/lib/containerd
      kubernetes.patches.cluster.networking.dnsDomain: cluster.local
      kubernetes.podCidr: 10.244.0.0/16
      kubernetes.serviceCidr: 10.96.0.0/12
      network.cni: flannel
      role: control-plane
    kernel:
      minimums:
        fs.inotify.max_user_instances: 8192
        fs.inotify.max_user_watches: 1048576
      modules:
      - overlay
      - br_netfilter
      sysctls:
        net.bridge.bridge-nf-call-ip6tables: '1'
        net.bridge.bridge-nf-call-iptables: '1'
        net.ipv4.ip_forward: '1'
    kernelLine:
      arguments: []
    kubelet:
      address: 192.0.2.11
      configuration: {}
    kubernetes:
      repository:
        keyUrl: https://pkgs.k8s.io/core:/stable:/v1.36/deb/Release.key
        url: https://pkgs.k8s.io/core:/stable:/v1.36/deb/
      version: 1.36.5
    nfsClient: {}
    node:
      address: 192.0.2.11
      generation: 0
      held: false
      mayReboot: true
      name: cp-1
      role: control-plane
      use: ''
    podFirewall:
      bridge: cni0
      nfsPorts:
      - 2049
      openNfsServers: []
      podCidr: 10.244.0.0/16
      tunnelPorts:
      - 4789
      - 8472
    preflight:
      cgroupV2: true
      podCidr: 10.244.0.0/16
      serviceCidr: 10.96.0.0/12
    registries: {}
    site:
      aptKeys:
        docker:
        - 9DC858229FC7DD38854AE2D88D81803C0EBFCD88
        kubernetes:
        - DE15B14486CD377B9E876E1A234654DA9A296436
        nvidia-driver:
        - 02182E60104FCDC26EAE1B8597A5D4CB8793F200
        - 14BAFBC7562AD710CA04E69905FBB6DA60DF8A40
        - EB693B3035CD5710E231E123A4B469963BF863CC
        nvidia-toolkit:
        - C95B321B61E88C1809C4F759DDCAE044F796ECB0
    snapshots:
      everySeconds: 21600
      folder: /var/backups/gpucluster
      keep: 12
    swap: {}
    unattended: {}
l40s-01-claim:
  request:
    authority: '[secret]'
    cluster: '[secret]'
    files:
      ca.crt: '[secret]'
      copies.pub: '[secret]'
      not-before: '[secret]'
    node: '[secret]'
    removals: '[secret]'
l40s-01-member:
  create: python3 AGENT member 12ae32cb1ec02d01
  request:
    cluster: stack
    firstLabels: {}
    maintenance: as in cp-1-member
    modeLabels:
      feature.node.kubernetes.io/pci-10de.present: 'true'
      gpu: 'on'
      gpucluster.io/gpu-mode: hami
      gpucluster.io/gpu-sharing: fractional
      nvidia.com/gpu.deploy.device-plugin: 'false'
      nvidia.com/gpu.deploy.driver: 'false'
      nvidia.com/gpu.workload.config: container
    node:
      address: 192.0.2.31
      generation: 0
      name: l40s-01
    plainLabels:
      gpucluster.io/pool: inference
      gpucluster.io/role: worker
    plugin:
      namespace: hami-system
      selector: app.kubernetes.io/component=hami-device-plugin
      settings: e5ae3b427e3c3a12
    prepared: f4633e2e19be417b
    registration:
      criSocket: unix:///run/containerd/containerd.sock
      imagePullSerial: false
      name: l40s-01
      taints: []
    resources:
      nvidia.com/gpu: 20
l40s-01-prepare:
  create: python3 AGENT prepare 12ae32cb1ec02d01
  request:
    api:
      address: 192.0.2.11
    cluster: stack
    containerd:
      environment: {}
      nvidiaRuntime: true
      package: containerd
      pauseImage: registry.k8s.io/pause:3.10.2
      settings: {}
    fixed:
      addons.flannel.values.flannel.backend: vxlan
      containerd.dataFolder: /var/lib/containerd
      kubernetes.patches.cluster.networking.dnsDomain: cluster.local
      kubernetes.podCidr: 10.244.0.0/16
      kubernetes.serviceCidr: 10.96.0.0/12
      network.cni: flannel
      role: worker
    health:
      pool: inference
      quarantine: true
      repair: true
    holder: {}
    kernel: as in cp-1-prepare
    kernelLine:
      arguments: []
    kubelet:
      address: 192.0.2.31
      configuration: {}
    kubernetes: as in cp-1-prepare
    nfsClient: {}
    node:
      address: 192.0.2.31
      generation: 0
      held: false
      mayReboot: true
      name: l40s-01
      role: worker
      use: hami (fractional)
    nvidiaCards:
      count: 2
      device: 10de:26b9
    nvidiaDevices:
      driver: apt
    nvidiaDriver:
      card:
        branches:
        - '580'
        - '595'
        device: 10de:26b9
        firstBranch: '520'
        modules:
        - open
        - proprietary
      install: apt
      repositories: NVIDIA's
    nvidiaFabric:
      install: apt
      repositories: NVIDIA's
    nvidiaRuntime:
      cards: granted
    nvidiaToolkit:
      driver: apt
      install: apt
      repositories:
        any:
          keyUrl: https://nvidia.github.io/libnvidia-container/gpgkey
          url: https://nvidia.github.io/libnvidia-container/stable/deb/$(ARCH)/
      version: 1.20.0-1
    openVswitch:
      br-overlay:
        peers:
        - 192.0.2.32
        vxlan: 100
    podFirewall: as in cp-1-prepare
    preflight: as in cp-1-prepare
    registries: {}
    site: as in cp-1-prepare
    swap: {}
    unattended: {}
l40s-01-withdraw:
  create: python3 AGENT withdraw 12ae32cb1ec02d01
  request:
    cluster: stack
    node: l40s-01
l40s-02-claim:
  request:
    authority: '[secret]'
    cluster: '[secret]'
    files:
      ca.crt: '[secret]'
      copies.pub: '[secret]'
      not-before: '[secret]'
    node: '[secret]'
    removals: '[secret]'
l40s-02-member:
  create: python3 AGENT member 12ae32cb1ec02d01
  request:
    cluster: stack
    firstLabels: {}
    maintenance: as in cp-1-member
    modeLabels: as in l40s-01-member
    node:
      address: 192.0.2.32
      generation: 0
      name: l40s-02
    plainLabels: as in l40s-01-member
    plugin:
      namespace: hami-system
      selector: app.kubernetes.io/component=hami-device-plugin
      settings: 61640de4e24ff3d3
    prepared: 7470a8766db06fae
    registration:
      criSocket: unix:///run/containerd/containerd.sock
      imagePullSerial: false
      name: l40s-02
      taints: []
    resources:
      nvidia.com/gpu: 20
l40s-02-prepare:
  create: python3 AGENT prepare 12ae32cb1ec02d01
  request:
    api:
      address: 192.0.2.11
    cluster: stack
    containerd: as in l40s-01-prepare
    fixed: as in l40s-01-prepare
    health:
      pool: inference
      quarantine: true
      repair: true
    holder: {}
    kernel: as in cp-1-prepare
    kernelLine:
      arguments: []
    kubelet:
      address: 192.0.2.32
      configuration: {}
    kubernetes: as in cp-1-prepare
    nfsClient: {}
    node:
      address: 192.0.2.32
      generation: 0
      held: false
      mayReboot: true
      name: l40s-02
      role: worker
      use: hami (fractional)
    nvidiaCards:
      count: 2
      device: 10de:26b9
    nvidiaDevices:
      driver: apt
    nvidiaDriver: as in l40s-01-prepare
    nvidiaFabric:
      install: apt
      repositories: NVIDIA's
    nvidiaRuntime:
      cards: granted
    nvidiaToolkit: as in l40s-01-prepare
    openVswitch:
      br-overlay:
        peers:
        - 192.0.2.31
        vxlan: 100
    podFirewall: as in cp-1-prepare
    preflight: as in cp-1-prepare
    registries: {}
    site: as in cp-1-prepare
    swap: {}
    unattended: {}
l40s-02-withdraw:
  create: python3 AGENT withdraw 12ae32cb1ec02d01
  request:
    cluster: stack
    node: l40s-02
nas-1-claim:
  request:
    authority: '[secret]'
    cluster: '[secret]'
    files:
      ca.crt: '[secret]'
      copies.pub: '[secret]'
      csi.pub: '[secret]'
      not-before: '[secret]'
    node: '[secret]'
    removals: '[secret]'
nas-1-member:
  create: python3 AGENT member 12ae32cb1ec02d01
  request:
    cluster: stack
    firstLabels: {}
    maintenance: as in cp-1-member
    modeLabels: {}
    node:
      address: 192.0.2.41
      generation: 0
      name: nas-1
    plainLabels:
      gpucluster.io/pool: nas
      gpucluster.io/role: storage
    prepared: 6b344796fda44bfb
    registration:
      criSocket: unix:///run/containerd/containerd.sock
      imagePullSerial: false
      name: nas-1
      taints:
      - effect: NoSchedule
        key: gpucluster.io/role
        value: storage
    resources: {}
nas-1-prepare:
  create: python3 AGENT prepare 12ae32cb1ec02d01
  request:
    api:
      address: 192.0.2.11
    cluster: stack
    containerd: as in cp-1-prepare
    csiAccount:
      clients:
      - 192.0.2.11/32
      - 192.0.2.31/32
      - 192.0.2.32/32
      - 192.0.2.41/32
      name: democratic-csi
    fixed:
      CSI driver: org.democratic-csi.nas
      addons.flannel.values.flannel.backend: vxlan
      address: 192.0.2.41
      containerd.dataFolder: /var/lib/containerd
      kubernetes.patches.cluster.networking.dnsDomain: cluster.local
      kubernetes.podCidr: 10.244.0.0/16
      kubernetes.serviceCidr: 10.96.0.0/12
      network.cni: flannel
      role: storage
      zfs.pool: tank
      zfs.storageClass: nas
    holder: {}
    kernel: as in cp-1-prepare
    kernelLine:
      arguments: []
    kubelet:
      address: 192.0.2.41
      configuration: {}
    kubernetes: as in cp-1-prepare
    nfsClient: {}
    nfsExports:
      clients:
      - 192.0.2.11/32
      - 192.0.2.31/32
      - 192.0.2.32/32
      - 192.0.2.41/32
      snapshots: tank/snapshots
      volumes: tank/volumes
    node:
      address: 192.0.2.41
      generation: 0
      held: false
      mayReboot: true
      name: nas-1
      role: storage
      use: ''
    podFirewall: as in cp-1-prepare
    preflight: as in cp-1-prepare
    registries: {}
    site: as in cp-1-prepare
    swap: {}
    unattended: {}
    zfs:
      disks:
      - /dev/disk/by-id/nvme-first
      - /dev/disk/by-id/nvme-second
      layout: mirror
      pool: tank
      wipe: []
nas-1-withdraw:
  create: python3 AGENT withdraw 12ae32cb1ec02d01
  request:
    cluster: stack
    node: nas-1
