"""One GPU of a pool: in a job, or in a VM if the pool is for VMs.

pulumi config set cluster organization/gpucluster/prod
pulumi config set namespace research
pulumi config set pool shared
pulumi config set --secret token    # Optional. Without it, the company login is used.
"""

from typing import Any

import pulumi
import pulumi_kubernetes as k8s
from gpucluster.outputs import ClusterOutputs, ClusterReference

config = pulumi.Config()
cluster = ClusterReference(config.require("cluster"))
namespace, pool_name = config.require("namespace"), config.require("pool")
# Needs no passphrase of the cluster's stack. With it, `cluster.team_provider(namespace)` needs no login.
provider = cluster.login_provider(namespace, config.get_secret("token"))


def workload(outputs: ClusterOutputs) -> dict[str, Any]:
    if pool_name not in outputs.pools or not outputs.pools[pool_name].gpu_resource:
        raise pulumi.RunError(f"The cluster {outputs.name} has no GPU pool {pool_name}.")
    pool = outputs.pools[pool_name]
    placement = {
        "nodeSelector": pool.node_selector,
        "tolerations": pool.tolerations,
        "priorityClassName": outputs.teams[namespace].priority_classes.get(pool_name),
    }
    if pool.runtime_class:
        container = {
            "name": "main",
            "image": config.get("image", "nvcr.io/nvidia/cuda:12.8.1-base-ubuntu24.04"),
            "command": ["nvidia-smi", "-L"],
            "resources": {"limits": {pool.gpu_resource: "1"}},
        }
        pod = {"runtimeClassName": pool.runtime_class, "restartPolicy": "Never", "containers": [container]}
        template = {"metadata": {"labels": pool.pod_labels}, "spec": placement | pod}
        return {"apiVersion": "batch/v1", "kind": "Job", "spec": {"template": template}}
    domain = {
        "memory": {"guest": "16Gi"},
        "firmware": {"bootloader": {"efi": {"secureBoot": False}}},
        "devices": {"gpus": [{"name": "gpu0", "deviceName": pool.gpu_resource}]},
    }
    disk = {"image": config.get("image", "quay.io/containerdisks/ubuntu:24.04")}
    machine = {"domain": domain, "volumes": [{"name": "root", "containerDisk": disk}]}
    spec = {"runStrategy": "Always", "template": {"spec": placement | machine}}
    return {"apiVersion": "kubevirt.io/v1", "kind": "VirtualMachine", "spec": spec}


k8s.yaml.v2.ConfigGroup(
    "gpu-work",
    objs=[
        cluster.outputs.apply(
            lambda outputs: workload(outputs) | {"metadata": {"name": "gpu-work", "namespace": namespace}}
        )
    ],
    opts=pulumi.ResourceOptions(provider=provider),
)
pulumi.export("endpoint", cluster.outputs.endpoint)
