# A whole card through HAMi.
apiVersion: v1
kind: Pod
metadata:
  name: hami-exclusive
spec:
  restartPolicy: Never
  runtimeClassName: nvidia
  nodeSelector:
    gpucluster.io/gpu-sharing: exclusive
  containers:
    - name: cuda
      image: docker.io/nvidia/cuda:12.8.1-base-ubuntu24.04
      command: ["nvidia-smi"]
      resources:
        limits:
          nvidia.com/gpu: 1
