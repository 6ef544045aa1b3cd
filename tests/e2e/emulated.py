"""The real engine, driving the agent on the emulated host."""

import json
import os
import shutil
import subprocess

from lab.progress import step
from lab.project import CHECKOUT
from lab.toolchain import ensure_pulumi


class Project:
    def __init__(self, host, left_out=("holder", "podFirewall")):
        """By default, the sections are left out that need a cluster's keys or Kubernetes' packages."""
        self.host, self.toolchain, self.folder = host, ensure_pulumi(), host.work_dir / "project"
        shutil.copytree(CHECKOUT / "components", self.folder / "components")
        shutil.copy(CHECKOUT / "lab/emulated/program.py", self.folder / "__main__.py")
        (self.folder / "Pulumi.yaml").write_text("name: emulated\nruntime: python\n")
        (self.folder / "left-out.json").write_text(json.dumps(left_out))
        self.env = {name: value for name, value in os.environ.items() if name != "SSH_AUTH_SOCK"}
        self.env |= self.toolchain.env | {
            "PULUMI_BACKEND_URL": self.folder.as_uri(),
            "PULUMI_CONFIG_PASSPHRASE": "lab",
        }
        assert self.pulumi("stack", "init").returncode == 0

    def pulumi(self, *arguments):
        command = self.host.client_command(
            [self.toolchain.pulumi, *arguments, "--non-interactive", "-s", "test"]
        )
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(command, cwd=self.folder, env=self.env, **output)

    def up(self, pool, *options, generation=0, other_pools=None, files=None, **settings):
        """The host is the one node of `pool`. No other node is contacted."""
        node = {"address": self.host.address, "hostKey": self.host.system.host_key, "generation": generation}
        ssh = {"user": self.host.ssh_user, "privateKey": self.host.system.private_key.read_text()}
        pools = {"own": pool | {"nodes": {"vm-1": node}}, **(other_pools or {})}
        (self.folder / "stack.json").write_text(json.dumps({"ssh": ssh, "pools": pools, **settings}))
        (self.folder / "files.json").write_text(json.dumps(files or {}))
        with step("pulumi up"):
            return self.pulumi("up", "--yes", "--skip-preview", *options)
