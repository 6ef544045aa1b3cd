global: {imageRegistry: "", imageTag: v2.10.0}
nameOverride: ""
fullnameOverride: ""
resourceName: nvidia.com/gpu
resourceMem: nvidia.com/gpumem
resourceMemPercentage: nvidia.com/gpumem-percentage
resourceCores: nvidia.com/gpucores
resourcePriority: nvidia.com/priority
schedulerName: hami-scheduler
scheduler:
  overwriteEnv: "false"
  defaultSchedulerPolicy: {nodeSchedulerPolicy: binpack, gpuSchedulerPolicy: spread}
  kubeScheduler:
    image: {registry: registry.cn-hangzhou.aliyuncs.com, repository: google_containers/kube-scheduler, tag: ""}
  extender:
    image: {registry: docker.io, repository: projecthami/hami, tag: ""}
  podAnnotations: {}
  tolerations: []
  admissionWebhook: {enabled: true, whitelistNamespaces: null, failurePolicy: Ignore}
  service: {type: NodePort, httpPort: 443, schedulerPort: 31998}
devicePlugin:
  enabled: true
  gpuOperatorToolkitReady: {enabled: false, hostPath: /run/nvidia/validations}
  image: {registry: docker.io, repository: projecthami/hami, tag: ""}
  deviceSplitCount: 10
  deviceMemoryScaling: 1
  deviceCoreScaling: 1
  nodeConfiguration:
    config: '{"nodeconfig": []}'
    externalConfigName: ""
  runtimeClassName: ""
  createRuntimeClass: false
  service: {type: NodePort, httpPort: 31992}
  pluginPath: /var/lib/kubelet/device-plugins
  podAnnotations: {}
  nvidiaNodeSelector: {gpu: "on"}
  tolerations: []
