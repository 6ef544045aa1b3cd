gpu-1-claim:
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
gpu-1-member:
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
    modeLabels:
      feature.node.kubernetes.io/pci-10de.present: 'true'
      gpu: 'on'
      gpucluster.io/gpu-mode: hami
      gpucluster.io/gpu-sharing: fractional
      nvidia.com/gpu.deploy.device-plugin: 'false'
      nvidia.com/gpu.deploy.driver: 'false'
      nvidia.com/gpu.workload.config: container
    node:
      address: 192.0.2.11
      generation: 0
      name: gpu-1
    peers: []
    plainLabels:
      gpucluster.io/pool: gpu
      gpucluster.io/role: control-plane
    plugin:
      namespace: hami-system
      selector: app.kubernetes.io/component=hami-device-plugin
      settings: 8435689f9d30b84b
    prepared: 7b27284e953da43e
    registration:
      criSocket: unix:///run/containerd/containerd.sock
      imagePullSerial: false
      name: gpu-1
      taints: []
    resources:
      nvidia.com/gpu: 20
    retired: []
gpu-1-prepare:
  create: python3 AGENT prepare 12ae32cb1ec02d01
  request:
    api:
      address: 192.0.2.11
    certificates:
      renewWithinSeconds: 7884000
    cluster: stack
    containerd:
      environment: {}
      nvidiaRuntime: true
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
    health:
      pool: gpu
      quarantine: true
      repair: true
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
    node:
      address: 192.0.2.11
      generation: 0
      held: false
      mayReboot: true
      name: gpu-1
      role: control-plane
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
    podFirewall:
      bridge: cni0
      nfsPorts:
      - 2049
      openNfsServers: []
      podCidr: 10.244.0.0/16
      tunnelPorts:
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
