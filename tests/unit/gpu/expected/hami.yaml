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
  extraEnvs:
  - name: DP_DISABLE_HEALTHCHECKS
    value: 8,11,13,25,31,32,37,38,39,40,41,43,44,45,60,63,66,67,68,69,70,71,72,75,76,77,80,82,83,84,85,86,88,89,92,93,94,96,97,98,99,100,101,102,103,104,105,106,107,121,126,127,128,129,130,131,132,133,134,135,137,139,141,151,152,153,157,160,161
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
