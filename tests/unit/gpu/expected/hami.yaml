scheduler:
  defaultSchedulerPolicy:
    nodeSchedulerPolicy: binpack
    gpuSchedulerPolicy: spread
  kubeScheduler:
    image:
      registry: registry.k8s.io
      repository: kube-scheduler
      tag: v1.36.5
  patch:
    imageNew:
      registry: registry.k8s.io
      repository: ingress-nginx/kube-webhook-certgen
      tag: v1.1.1
    tolerations:
    - key: node-role.kubernetes.io/control-plane
      operator: Exists
      effect: NoSchedule
  service:
    type: ClusterIP
  tolerations:
  - key: node-role.kubernetes.io/control-plane
    operator: Exists
    effect: NoSchedule
devicePlugin:
  nvidiaNodeSelector:
    gpu: 'on'
    gpucluster.io/gpu-mode: hami
  tolerations:
  - operator: Exists
  runtimeClassName: nvidia
  createRuntimeClass: false
  deviceListStrategy: envvar
  nvidiaDriverRoot: /
  gpuOperatorToolkitReady:
    enabled: false
  nodeConfiguration:
    externalConfigName: hami-node-config
  service:
    type: ClusterIP
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 1
