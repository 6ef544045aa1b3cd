# Turns on a card that other pods use too. More than 1 is refused.
apiVersion: v1
kind: Pod
metadata:
  name: time-slicing
spec:
  restartPolicy: Never
  runtimeClassName: nvidia
  nodeSelector:
    gpucluster.io/gpu-mode: time-slicing
  containers:
    - name: cuda
      image: docker.io/nvidia/cuda:12.8.1-base-ubuntu24.04
      command: ["nvidia-smi"]
      resources:
        limits:
          nvidia.com/gpu.shared: 1
