"""HAMi on two nodes of a cluster that is already there. `KubeVirt` takes the same arguments.

pulumi config set --secret kubeconfig < ~/.kube/config
"""

import pulumi
import pulumi_kubernetes as k8s
from gpucluster.standalone import Hami

Hami(
    "hami",
    k8s.Provider("cluster", kubeconfig=pulumi.Config().require_secret("kubeconfig")),
    {
        "kubernetes": {"version": "1.36.5"},
        "pools": {"l40s": {"gpu": {"device": "l40s", "count": 2}, "nodes": ["gpu-1", "gpu-2"]}},
    },
)
