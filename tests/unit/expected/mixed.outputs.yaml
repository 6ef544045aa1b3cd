schemaVersion: 1
name: stack
endpoint: https://192.0.2.11:6443
kubernetesVersion: 1.36.5
nodes:
  cp-1:
    address: 192.0.2.11
    pool: control
    role: control-plane
    parked: false
    resources: {}
  h100-01:
    address: 192.0.2.21
    pool: h100
    role: worker
    parked: false
    resources:
      mellanox.com/cx7_ib_pf: 8
      nvidia.com/GH100_H100_NVSWITCH: 4
      nvidia.com/GH100_H100_SXM5_80GB: 8
  h100-02:
    address: 192.0.2.22
    pool: h100
    role: worker
    parked: false
    resources:
      mellanox.com/cx7_ib_pf: 8
      nvidia.com/GH100_H100_NVSWITCH: 4
      nvidia.com/GH100_H100_SXM5_80GB: 8
  l40s-01:
    address: 192.0.2.31
    pool: l40s
    role: worker
    parked: false
    resources:
      nvidia.com/gpu: 20
pools:
  control:
    role: control-plane
    nodes:
    - cp-1
    nodeSelector:
      gpucluster.io/pool: control
    gpuCards: 0
    podLabels: {}
    tolerations:
    - key: node-role.kubernetes.io/control-plane
      operator: Exists
    resources: {}
  h100:
    role: worker
    nodes:
    - h100-01
    - h100-02
    nodeSelector:
      gpucluster.io/pool: h100
    gpuMode: passthrough
    gpuDevice: 10de:2330
    gpuCards: 16
    gpuResource: nvidia.com/GH100_H100_SXM5_80GB
    podLabels: {}
    tolerations: []
    resources:
      mellanox.com/cx7_ib_pf: 16
      nvidia.com/GH100_H100_NVSWITCH: 8
      nvidia.com/GH100_H100_SXM5_80GB: 16
  l40s:
    role: worker
    nodes:
    - l40s-01
    nodeSelector:
      gpucluster.io/pool: l40s
    gpuMode: hami
    gpuDevice: 10de:26b9
    gpuCards: 2
    gpuResource: nvidia.com/gpu
    runtimeClass: nvidia
    podLabels: {}
    tolerations: []
    resources:
      nvidia.com/gpu: 20
gpuResources:
  mellanox.com/cx7_ib_pf: 16
  nvidia.com/GH100_H100_NVSWITCH: 8
  nvidia.com/GH100_H100_SXM5_80GB: 16
  nvidia.com/gpu: 20
storageClasses:
  local-path:
    accessMode: ReadWriteOnce
    default: true
namespaces:
- notebooks
- vms
secondaryNetworks: {}
teams:
  notebooks:
    priorityClasses: {}
  vms:
    priorityClasses: {}
prometheusUrl: http://prometheus.gpucluster-monitoring.svc.cluster.local:9090
