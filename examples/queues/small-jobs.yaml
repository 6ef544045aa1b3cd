# A batch of small Jobs on parts of HAMi's cards. As many run as the team's share and the idle cards allow,
# and the others wait. Use one Job for each piece of work: all pods of one Job start together.
apiVersion: batch/v1
kind: Job
metadata: {name: sweep-1}
spec:
  ttlSecondsAfterFinished: 3600
  template:
    spec:
      restartPolicy: Never
      runtimeClassName: nvidia
      containers:
        - name: trial
          image: docker.io/nvidia/cuda:12.8.1-base-ubuntu24.04
          command: [sh, -c, "nvidia-smi -L && sleep 10"]
          resources:
            limits: {nvidia.com/gpu: 1, nvidia.com/gpumem: 8192}  # MiB on each card
---
apiVersion: batch/v1
kind: Job
metadata: {name: sweep-2}
spec:
  ttlSecondsAfterFinished: 3600
  template:
    spec:
      restartPolicy: Never
      runtimeClassName: nvidia
      containers:
        - name: trial
          image: docker.io/nvidia/cuda:12.8.1-base-ubuntu24.04
          command: [sh, -c, "nvidia-smi -L && sleep 10"]
          resources:
            limits: {nvidia.com/gpu: 1, nvidia.com/gpumem: 8192}  # MiB on each card
---
apiVersion: batch/v1
kind: Job
metadata: {name: sweep-3}
spec:
  ttlSecondsAfterFinished: 3600
  template:
    spec:
      restartPolicy: Never
      runtimeClassName: nvidia
      containers:
        - name: trial
          image: docker.io/nvidia/cuda:12.8.1-base-ubuntu24.04
          command: [sh, -c, "nvidia-smi -L && sleep 10"]
          resources:
            limits: {nvidia.com/gpu: 1, nvidia.com/gpumem: 8192}  # MiB on each card
