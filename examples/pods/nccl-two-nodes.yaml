# An all-reduce over InfiniBand between two nodes of a pool with `rdma: true` and mode device-plugin.
# For a hami pool, drop the label hami.io/webhook and select `gpucluster.io/gpu-sharing: exclusive`.
#
#   kubectl apply -f nccl-two-nodes.yaml
#   kubectl logs -f -l job-name=nccl --tail=-1
#
# It needs no IPC_LOCK: such a pool's nodes put no limit on locked memory.
# NCCL logs `via NET/IB/.../GDRDMA` where GPUDirect is in use.
apiVersion: v1
kind: Service
metadata:
  name: nccl
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    job-name: nccl
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: nccl
data:
  all_reduce.py: |
    import os
    import time

    import torch
    import torch.distributed as dist

    ROUNDS = 20

    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
    dist.init_process_group("nccl", device_id=device)
    ranks = dist.get_world_size()

    data = torch.ones(2**28, device=device)
    dist.all_reduce(data)
    if not bool((data == ranks).all()):
        raise SystemExit("the sum is wrong")

    start = time.perf_counter()
    for _ in range(ROUNDS):
        dist.all_reduce(data, op=dist.ReduceOp.MAX)
    torch.cuda.synchronize()
    seconds = (time.perf_counter() - start) / ROUNDS

    if dist.get_rank() == 0:
        moved = data.nbytes * 2 * (ranks - 1) / ranks
        print(f"{ranks} GPUs, bus bandwidth {moved / seconds / 1e9:.1f} GB/s")
    dist.destroy_process_group()
---
apiVersion: batch/v1
kind: Job
metadata:
  name: nccl
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 0
  template:
    metadata:
      labels:
        hami.io/webhook: ignore
    spec:
      restartPolicy: Never
      runtimeClassName: nvidia
      subdomain: nccl
      nodeSelector:
        gpucluster.io/gpu-mode: device-plugin
        gpucluster.io/rdma: "true"
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  job-name: nccl
      containers:
        - name: all-reduce
          image: nvcr.io/nvidia/pytorch:25.06-py3
          command:
            - torchrun
            - --nnodes=2
            - --nproc-per-node=gpu
            - --node-rank=$(JOB_COMPLETION_INDEX)
            - --master-addr=nccl-0.nccl
            - --master-port=29500
            - /script/all_reduce.py
          env:
            # Fail rather than fall back on TCP, which would look like a slow success.
            - {name: NCCL_NET, value: IB}
            - {name: NCCL_DEBUG, value: INFO}
          resources:
            limits:
              nvidia.com/gpu: 1  # raise it to the cards of a node
              rdma/hca: 1  # all of the node's adapters
          volumeMounts:
            - {name: script, mountPath: /script}
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - name: script
          configMap: {name: nccl}
        - name: shared-memory
          emptyDir: {medium: Memory}
