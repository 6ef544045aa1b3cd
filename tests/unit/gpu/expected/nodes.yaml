cp:
  labels: {}
  offers: {}
plain-1:
  labels:
    feature.node.kubernetes.io/pci-10de.present: 'true'
    nvidia.com/gpu.workload.config: container
    nvidia.com/gpu.deploy.driver: 'false'
    gpucluster.io/rdma: 'true'
  offers:
    nvidia.com/gpu: 2
    rdma/hca: 63
shared-1:
  labels:
    feature.node.kubernetes.io/pci-10de.present: 'true'
    nvidia.com/gpu.workload.config: container
    nvidia.com/gpu.deploy.driver: 'false'
    gpu: 'on'
    gpucluster.io/gpu-sharing: fractional
    nvidia.com/gpu.deploy.device-plugin: 'false'
  offers:
    nvidia.com/gpu: 8
sliced-1:
  labels:
    feature.node.kubernetes.io/pci-10de.present: 'true'
    nvidia.com/gpu.workload.config: container
    nvidia.com/gpu.deploy.driver: 'false'
    nvidia.com/mig.config: all-1g.10gb
  offers:
    nvidia.com/mig-1g.10gb: 14
turns-1:
  labels:
    feature.node.kubernetes.io/pci-10de.present: 'true'
    nvidia.com/gpu.workload.config: container
    nvidia.com/gpu.deploy.driver: 'false'
    nvidia.com/device-plugin.config: time-slicing-3
  offers:
    nvidia.com/gpu.shared: 6
whole-1:
  labels:
    feature.node.kubernetes.io/pci-10de.present: 'true'
    nvidia.com/gpu.workload.config: container
    nvidia.com/gpu.deploy.driver: 'false'
    gpu: 'on'
    gpucluster.io/gpu-sharing: exclusive
    nvidia.com/gpu.deploy.device-plugin: 'false'
    gpucluster.io/rdma: 'true'
  offers:
    nvidia.com/gpu: 2
    rdma/hca: 63
