# A whole card through NVIDIA's plugin.
apiVersion: v1
kind: Pod
metadata:
  name: device-plugin
  labels:
    # In a cluster with HAMi, its scheduler would take this pod and find no node for it.
    hami.io/webhook: ignore
spec:
  restartPolicy: Never
  runtimeClassName: nvidia
  nodeSelector:
    gpucluster.io/gpu-mode: device-plugin
  containers:
    - name: cuda
      image: docker.io/nvidia/cuda:12.8.1-base-ubuntu24.04
      command: ["nvidia-smi"]
      resources:
        limits:
          nvidia.com/gpu: 1
