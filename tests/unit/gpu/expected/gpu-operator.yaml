sandboxWorkloads:
  enabled: false
  defaultWorkload: container
ccManager:
  enabled: false
  defaultMode: 'off'
vgpuDeviceManager:
  enabled: false
cdi:
  enabled: false
  nriPluginEnabled: false
operator:
  upgradeCRD: true
  cleanupCRD: false
  tolerations:
  - key: node-role.kubernetes.io/control-plane
    operator: Exists
    effect: NoSchedule
daemonsets:
  tolerations:
  - operator: Exists
  rollingUpdate:
    maxUnavailable: '1'
node-feature-discovery:
  master:
    tolerations:
    - key: node-role.kubernetes.io/control-plane
      operator: Exists
      effect: NoSchedule
  gc:
    tolerations:
    - key: node-role.kubernetes.io/control-plane
      operator: Exists
      effect: NoSchedule
  worker:
    tolerations:
    - operator: Exists
driver:
  enabled: false
devicePlugin:
  env:
  - name: DP_DISABLE_HEALTHCHECKS
    value: 8,11,13,25,31,32,37,38,39,40,41,43,44,45,60,63,66,67,68,69,70,71,72,75,76,77,80,82,83,84,85,86,88,89,92,93,94,96,97,98,99,100,101,102,103,104,105,106,107,121,126,127,128,129,130,131,132,133,134,135,137,139,141,151,152,153,157,160,161
  config:
    create: true
    name: device-plugin-config
    data:
      time-slicing-3: "version: v1\nsharing:\n  timeSlicing:\n    renameByDefault:\
        \ true\n    failRequestsGreaterThanOne: true\n    resources:\n    - name:\
        \ nvidia.com/gpu\n      replicas: 3\n"
  enabled: true
toolkit:
  enabled: false
mig:
  strategy: mixed
