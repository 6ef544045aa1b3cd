"""A GPU Kubernetes cluster, as the selected file in stacks/ describes it."""

from components import program
from components.cluster import GpuCluster

program.hide_interrupt_tracebacks()
program.export(GpuCluster("cluster", program.stack_from_config()))
