# Training on two whole nodes, as a member of a team that has a queue. The Job names no queue.
# It waits until both nodes are free, and then both pods start.
#
#   kubectl apply -f training.yaml
#   gpucluster queues --kubeconfig "$KUBECONFIG"
#
# A Job that runs on borrowed GPUs can be stopped and started again, so save checkpoints to a volume.
apiVersion: v1
kind: Service
metadata:
  name: training
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    job-name: training
---
apiVersion: batch/v1
kind: Job
metadata:
  name: training
  labels:
    kueue.x-k8s.io/priority-class: high  # optional: low, normal or high, among your team's jobs
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    spec:
      restartPolicy: Never
      runtimeClassName: nvidia
      subdomain: training
      containers:
        - name: train
          image: nvcr.io/nvidia/pytorch:25.06-py3
          command:
            - torchrun
            - --nnodes=2
            - --nproc-per-node=8
            - --node-rank=$(JOB_COMPLETION_INDEX)
            - --master-addr=training-0.training
            - --no-python
            - python
            - -c
            - |
              import os, torch, torch.distributed as dist
              torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
              dist.init_process_group("nccl")
              model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(512, 512).cuda())
              optimiser = torch.optim.SGD(model.parameters(), lr=0.1)
              for step in range(200):
                  loss = model(torch.randn(64, 512, device="cuda")).square().mean()
                  optimiser.zero_grad()
                  loss.backward()
                  optimiser.step()
              print("loss", loss.item())
              dist.destroy_process_group()
          resources:
            limits:
              nvidia.com/gpu: 8  # the cards of one node, as in --nproc-per-node
          volumeMounts:
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - name: shared-memory
          emptyDir: {medium: Memory}
