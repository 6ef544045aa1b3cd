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
toolkit:
  enabled: false
mig:
  strategy: mixed
devicePlugin:
  config:
    create: true
    name: device-plugin-config
    data:
      time-slicing-3: "version: v1\nsharing:\n  timeSlicing:\n    renameByDefault:\
        \ true\n    failRequestsGreaterThanOne: true\n    resources:\n    - name:\
        \ nvidia.com/gpu\n      replicas: 3\n"
  enabled: true
