# Part of a card. nvidia-smi shows 4096 MiB.
apiVersion: v1
kind: Pod
metadata:
  name: hami-fractional
spec:
  restartPolicy: Never
  runtimeClassName: nvidia
  nodeSelector:
    gpucluster.io/gpu-sharing: fractional
  containers:
    - name: cuda
      image: docker.io/nvidia/cuda:12.8.1-base-ubuntu24.04
      command: ["nvidia-smi"]
      resources:
        limits:
          nvidia.com/gpu: 1
          nvidia.com/gpumem: 4096  # MiB on each card
          nvidia.com/gpucores: 25  # percent
