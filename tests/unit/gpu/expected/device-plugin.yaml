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
      env:
      - name: DP_DISABLE_HEALTHCHECKS
        value: 8,11,13,25,31,32,37,38,39,40,41,43,44,45,60,63,66,67,68,69,70,71,72,75,76,77,80,82,83,84,85,86,88,89,92,93,94,96,97,98,99,100,101,102,103,104,105,106,107,121,126,127,128,129,130,131,132,133,134,135,137,139,141,151,152,153,157,160,161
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
