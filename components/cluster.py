"""GpuCluster: where the nodes and the features meet."""

from dataclasses import replace

import pulumi
import pulumi_kubernetes as k8s

from .config.inventory import Node
from .config.modes import MODES, modes_in, uses_operator
from .config.stack import Stack
from .gpu import hami
from .gpu import host_spec as container_hosts
from .gpu import nodes as container_nodes
from .gpu.feature import ContainerGpus
from .kube.feature import Target
from .network.flannel import PodNetwork
from .nodes.fleet import Fleet
from .nodes.member_spec import Additions
from .platforms import gshare
from .storage.local_path import LocalPath
from .summary import summarise
from .virtualization import host_spec as vm_hosts
from .virtualization import nodes as vm_nodes
from .virtualization.feature import VirtualMachines
from .virtualization.operator import operator_values
from .workloads.namespaces import Workloads

DEFAULT_NAME = "cluster"


class GpuCluster(pulumi.ComponentResource):
    """A cluster on the hosts of `stack`. Under any name but `cluster`, its resources carry that name."""

    def __init__(self, name: str, stack: Stack, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__("gpucluster:index:GpuCluster", name, None, opts)
        prefix = "" if name == DEFAULT_NAME else f"{name}-"
        cluster_name = stack.name or prefix + pulumi.get_stack()
        additions = {node.name: additions_to(stack, node) for node in stack.nodes}

        fleet = Fleet(stack, cluster_name, prefix, self, additions)
        self.kubeconfig: pulumi.Output[str] = fleet.kubeconfig
        self.outputs = summarise(stack, cluster_name, fleet.endpoint, additions)
        self.provider = k8s.Provider(
            f"{prefix}kubernetes",
            kubeconfig=self.kubeconfig,
            # Without it, a new address or proxy would replace everything in the cluster.
            cluster_identifier="gpucluster",
            enable_config_map_mutable=True,
            enable_secret_mutable=True,
            # A namespace that was kept, or a lost state, finds its objects there.
            upsert_existing_objects=True,
            opts=pulumi.ResourceOptions(parent=self, depends_on=fleet.control_planes),
        )

        api = Target(self, prefix, self.provider, tuple(fleet.control_planes), fleet.identity)
        network = PodNetwork(stack, api)
        pods = replace(api, after=(network.release,))
        basics: list[pulumi.Resource] = [Workloads(stack, api)]
        if stack.addons.local_path.enabled is not False:
            basics.append(LocalPath(stack, pods))

        features = [network, *basics]
        workloads = {MODES[mode].workloads for mode in modes_in(stack)}
        needed_by_hami: list[pulumi.Resource] = []
        if "containers" in workloads or uses_operator(stack):
            gpus = ContainerGpus(stack, pods, operator_values(stack))
            features.append(gpus)
            needed_by_hami = gpus.before_nodes
        if "vms" in workloads:
            classes = {name: info.access_mode for name, info in self.outputs.storage_classes.items()}
            features.append(VirtualMachines(stack, pods, classes, basics))

        fleet.add_workers({"hami": needed_by_hami})
        fleet.verify(after=features)
        self.register_outputs({})


def additions_to(stack: Stack, node: Node) -> Additions:
    return Additions(
        host_sections=container_hosts.host_sections(stack, node) | vm_hosts.host_sections(stack, node),
        mode_labels=container_nodes.node_labels(stack, node) | vm_nodes.node_labels(stack, node),
        labels=gshare.node_labels(stack, node),
        taints=tuple(gshare.node_taints(stack, node)),
        offers=container_nodes.offers(stack, node) | vm_nodes.offers(stack, node),
        uncounted=vm_nodes.uncounted(stack, node),
        plugin=hami.plugin_on(stack, node),
    )
