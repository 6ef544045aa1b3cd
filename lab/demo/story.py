"""What the demo does and shows, once it has a lab."""

import shlex
from pathlib import Path

from ..cluster import Cluster
from ..progress import say, step
from ..site import HostSpec, Lab

HOSTS = [HostSpec("cp-1"), HostSpec("l40s-1", hardware="l40s"), HostSpec("h100-1", hardware="hgx-h100")]
TOOLS = Path(".gpucluster/demo").absolute()


def tell(lab: Lab) -> None:
    cluster = Cluster(lab, "demo")
    cluster.use_own_home()
    cluster.configure(
        {
            "pools": {
                "control": {"role": "control-plane", "nodes": cluster.nodes("cp-1", with_keys=False)},
                "l40s": {
                    "gpu": {"device": "l40s", "count": 2, "mode": "hami"},
                    "nodes": cluster.nodes("l40s-1", with_keys=False),
                },
                "h100": {
                    "gpu": {"device": "10de:2330", "count": 8, "mode": "passthrough"},
                    "nodes": cluster.nodes("h100-1", with_keys=False),
                },
            }
        }
    )
    _write_tools(cluster)
    say(f"using {cluster.toolchain.description}")
    cluster.echo = True
    with step("gpucluster trust"):
        cluster.gpucluster("trust", "--stack", cluster.stack)
    with step("pulumi up"):
        cluster.up("--suppress-outputs", "--suppress-progress")
    cluster.echo = False
    cluster.fetch_kubeconfig()

    print("\nThe nodes, and the devices that they offer (the GPUs are simulated):")
    for name in lab.hosts:
        offers = ", ".join(f"{count} {resource}" for resource, count in cluster.devices(name).items())
        print(f"  {name:8} {offers or '-'}")
    with step("running a pod that asks for one nvidia.com/gpu"):
        seen = cluster.run_pod("gpu-demo", "nvidia-smi -L", {"nvidia.com/gpu": 1})
    print(f"\nIt ran on {cluster.get('pod', 'gpu-demo')['spec']['nodeName']}, and saw:\n  {seen.strip()}")
    print(
        f"""
The cluster stays up. Look around:
  .gpucluster/demo/kubectl get nodes,pods -A -o wide
  .gpucluster/demo/pulumi preview      # after an edit of {cluster.file}
Stop it with:
  make demo-stop"""
    )


def _write_tools(cluster: Cluster) -> None:
    """The lab's network is closed, so its kubectl and pulumi must step into it."""
    variables = [f"{name}={value}" for name, value in cluster.settings.items()]
    programs = {
        "kubectl": [str(cluster.lab.kubectl)],
        "pulumi": [str(cluster.toolchain.pulumi), f"--cwd={cluster.folder}"],
    }
    for name, program in programs.items():
        command = shlex.join(cluster.lab.client_command(["env", *variables, *program]))
        (TOOLS / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (TOOLS / name).chmod(0o755)
