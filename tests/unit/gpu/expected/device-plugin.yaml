selector:
  matchLabels:
    name: nvidia-device-plugin
updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxUnavailable: 1
template:
  metadata:
    labels:
      name: nvidia-device-plugin
  spec:
    priorityClassName: system-node-critical
    tolerations:
    - operator: Exists
    nodeSelector:
      gpucluster.io/gpu-mode: device-plugin
    runtimeClassName: nvidia
    automountServiceAccountToken: false
    containers:
    - name: nvidia-device-plugin
      image: nvcr.io/nvidia/k8s-device-plugin:v0.20.0
      securityContext:
        allowPrivilegeEscalation: false
        capabilities:
          drop:
          - ALL
      volumeMounts:
      - name: device-plugins
        mountPath: /var/lib/kubelet/device-plugins
      - name: all-cards
        mountPath: /var/run/nvidia-container-devices/all
        readOnly: true
    volumes:
    - name: device-plugins
      hostPath:
        path: /var/lib/kubelet/device-plugins
    - name: all-cards
      hostPath:
        path: /dev/null
        type: CharDevice
