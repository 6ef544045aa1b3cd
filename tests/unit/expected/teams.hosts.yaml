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
    files:
      /etc/kubernetes/gpucluster/audit-policy-file-d59c378180b80e0f: '{"apiVersion": "audit.k8s.io/v1", "kind":
        "Policy", "omitStages": ["RequestReceived"], "rules": [{"level": "None", "nonResourceURLs": ["/healthz*",
        "/livez*", "/readyz*", "/version"]}, {"level": "None", "userGroups": ["system:nodes"]}, {"level": "None",
        "verbs": ["get", "list", "watch"], "users": ["system:apiserver", "system:kube-controller-manager", "system:kube-scheduler"]},
        {"level": "None", "verbs": ["get", "update"], "resources": [{"group": "coordination.k8s.io"}]}, {"level":
        "Metadata"}]}'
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
        - name: oidc-issuer-url
          value: https://login.example.com
        - name: oidc-client-id
          value: kubernetes
        - name: oidc-username-claim
          value: email
        - name: oidc-username-prefix
          value: 'oidc:'
        - name: oidc-groups-claim
          value: groups
        - name: oidc-groups-prefix
          value: 'oidc:'
        - name: oidc-signing-algs
          value: RS256,RS384,RS512,ES256,ES384,ES512,PS256,PS384,PS512
        - name: audit-policy-file
          value: /etc/kubernetes/gpucluster/audit-policy-file-d59c378180b80e0f
        - name: audit-log-path
          value: /var/log/kubernetes/audit.log
        - name: audit-log-maxage
          value: '90'
        - name: audit-log-maxbackup
          value: '20'
        - name: audit-log-maxsize
          value: '100'
        extraVolumes:
        - hostPath: /etc/kubernetes/encryption
          mountPath: /etc/kubernetes/encryption
          name: encryption
          readOnly: true
        - hostPath: /var/log/kubernetes
          mountPath: /var/log/kubernetes
          name: audit-log
          pathType: DirectoryOrCreate
          readOnly: false
        - hostPath: /etc/kubernetes/gpucluster
          mountPath: /etc/kubernetes/gpucluster
          name: gpucluster
          pathType: DirectoryOrCreate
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
    prepared: 268824faf9e723ad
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
h100-01-claim:
  request:
    authority: '[secret]'
    cluster: '[secret]'
    files:
      ca.crt: '[secret]'
      copies.pub: '[secret]'
      not-before: '[secret]'
    node: '[secret]'
    removals: '[secret]'
h100-01-member:
  create: python3 AGENT member 12ae32cb1ec02d01
  request:
    cluster: stack
    firstLabels: {}
    maintenance: as in cp-1-member
    modeLabels:
      feature.node.kubernetes.io/pci-10de.present: 'true'
      gpu: 'on'
      gpucluster.io/gpu-mode: hami
      gpucluster.io/gpu-sharing: exclusive
      nvidia.com/gpu.deploy.device-plugin: 'false'
      nvidia.com/gpu.deploy.driver: 'false'
      nvidia.com/gpu.workload.config: container
    node:
      address: 192.0.2.21
      generation: 0
      name: h100-01
    plainLabels:
      gpucluster.io/pool: whole
      gpucluster.io/role: worker
    plugin:
      namespace: hami-system
      selector: app.kubernetes.io/component=hami-device-plugin
      settings: 5be59c04ca7e39eb
    prepared: c2af10ef8f0fa1d0
    registration:
      criSocket: unix:///run/containerd/containerd.sock
      imagePullSerial: false
      name: h100-01
      taints: []
    resources:
      nvidia.com/gpu: 8
h100-01-prepare:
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
      pool: whole
      quarantine: true
      repair: true
    holder: {}
    kernel: as in cp-1-prepare
    kernelLine:
      arguments: []
    kubelet:
      address: 192.0.2.21
      configuration: {}
    kubernetes: as in cp-1-prepare
    node:
      address: 192.0.2.21
      generation: 0
      held: false
      mayReboot: true
      name: h100-01
      role: worker
      use: hami (exclusive)
    nvidiaCards:
      count: 8
      device: 10de:2330
    nvidiaDevices:
      driver: apt
    nvidiaDriver:
      card:
        branches:
        - '580'
        - '595'
        device: 10de:2330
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
    podFirewall: as in cp-1-prepare
    preflight: as in cp-1-prepare
    registries: {}
    site: as in cp-1-prepare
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
      gpucluster.io/pool: shared
      gpucluster.io/role: worker
    plugin:
      namespace: hami-system
      selector: app.kubernetes.io/component=hami-device-plugin
      settings: e5ae3b427e3c3a12
    prepared: cb1275385d19c731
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
    containerd: as in h100-01-prepare
    fixed: as in h100-01-prepare
    health:
      pool: shared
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
    nvidiaToolkit: as in h100-01-prepare
    podFirewall: as in cp-1-prepare
    preflight: as in cp-1-prepare
    registries: {}
    site: as in cp-1-prepare
    swap: {}
    unattended: {}
