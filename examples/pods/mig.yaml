# One hardware slice. The resource is named after the pool's profile.
apiVersion: v1
kind: Pod
metadata:
  name: mig
spec:
  restartPolicy: Never
  runtimeClassName: nvidia
  nodeSelector:
    gpucluster.io/gpu-mode: mig
  containers:
    - name: cuda
      image: docker.io/nvidia/cuda:12.8.1-base-ubuntu24.04
      command: ["nvidia-smi", "-L"]
      resources:
        limits:
          nvidia.com/mig-1g.10gb: 1
