config:
  configList:
  - resourcePrefix: rdma
    resourceName: hca
    rdmaHcaMax: 63
    selectors:
      linkTypes:
      - infiniband
spec:
  selector:
    matchLabels:
      name: rdma-device-plugin
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 1
  template:
    metadata:
      labels:
        name: rdma-device-plugin
      annotations:
        gpucluster.io/settings: fe2bfb65ba547860
    spec:
      priorityClassName: system-node-critical
      tolerations:
      - operator: Exists
      nodeSelector:
        gpucluster.io/rdma: 'true'
      hostNetwork: true
      automountServiceAccountToken: false
      containers:
      - name: rdma-device-plugin
        image: ghcr.io/mellanox/k8s-rdma-shared-dev-plugin:v1.5.3
        securityContext:
          privileged: true
        volumeMounts:
        - name: device-plugins
          mountPath: /var/lib/kubelet/device-plugins
        - name: plugins-registry
          mountPath: /var/lib/kubelet/plugins_registry
        - name: dev
          mountPath: /dev
        - name: config
          mountPath: /k8s-rdma-shared-dev-plugin
      volumes:
      - name: device-plugins
        hostPath:
          path: /var/lib/kubelet/device-plugins
      - name: plugins-registry
        hostPath:
          path: /var/lib/kubelet/plugins_registry
      - name: dev
        hostPath:
          path: /dev
      - name: config
        configMap:
          name: rdma-devices
