"""A cluster on servers that this program rents.

pulumi config set rent './rent-server "$NAME"'    # Any command that prints the new server's address.

With a cloud's provider, pass its server's address Output in the same way.
"""

import pulumi
import pulumi_command as command
from gpucluster import program
from gpucluster.cluster import GpuCluster

config = pulumi.Config()


def rented(name: str) -> pulumi.Output[str]:
    return command.local.Command(
        f"server-{name}", create=config.require("rent"), environment={"NAME": name}
    ).stdout


# The keys of a stack file.
settings = {
    "ssh": {
        "user": config.get("user", "ubuntu"),
        "privateKey": config.get_secret("privateKey"),
        # Nobody knows a new server's key yet. If your cloud tells it, pass that as its `hostKey`.
        "trustFirstContact": True,
    },
    "pools": {
        "control": {"role": "control-plane", "nodes": {"cp-1": rented("cp-1")}},
        "l40s": {"gpu": {"device": "l40s", "count": 2}, "nodes": {"gpu-1": rented("gpu-1")}},
    },
}
program.export(GpuCluster("cluster", settings))
