"""checks.yml on the hosts of a cluster that is up, with pipelining and kept connections."""

import json
import shlex
import shutil
import sys
from pathlib import Path

from lab.cluster import Cluster
from lab.errors import LabError

from .bare import ssh_options

_FILES = """
    shopt -s nullglob
    printf '%s\\n' /etc/{modules-load.d,sysctl.d,apt/sources.list.d,apt/keyrings}/*gpucluster* \\
        /etc/containerd/config.toml /etc/containerd/certs.d/*/hosts.toml /etc/default/kubelet \\
        /etc/gpucluster/kubelet.d/* /etc/systemd/system/gpucluster-*.{service,timer}
"""


class Playbook:
    def __init__(self, cluster: Cluster, api: str) -> None:
        self._cluster, self._folder = cluster, cluster.folder / "ansible"
        hosts = {}
        for name, host in cluster.lab.hosts.items():
            files = host.run(_FILES).stdout.split()
            for path in files:
                copy = self._folder / f"files/{name}{path}"
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_text(host.run(f"cat {path}").stdout)
            units = ["containerd", "kubelet", *(Path(path).name for path in files if path.endswith(".timer"))]
            hosts[name] = {"ansible_host": host.address, "files": files, "units": units, "api": api}
        (self._folder / "hosts.json").write_text(json.dumps({"all": {"hosts": hosts}}))
        shutil.copy(Path(__file__).with_name("checks.yml"), self._folder)

    def run(self) -> None:
        options = [*ssh_options(self._cluster), "-oControlMaster=auto", "-oControlPersist=10s"]
        settings = {
            "HOME": self._folder,
            "LC_ALL": "C.UTF-8",
            "ANSIBLE_PIPELINING": "true",
            "ANSIBLE_FORKS": "50",
            "ANSIBLE_STRATEGY": "free",
            "ANSIBLE_PYTHON_INTERPRETER": "/usr/bin/python3",
            "ANSIBLE_REMOTE_USER": self._cluster.lab.ssh_user,
            "ANSIBLE_SSH_ARGS": shlex.join(options),
        }
        output = self._cluster.run(
            [
                *("env", *(f"{name}={value}" for name, value in settings.items())),
                *(Path(sys.executable).with_name("ansible-playbook"), "-i", self._folder / "hosts.json"),
                self._folder / "checks.yml",
            ]
        ).stdout
        if output.count("changed=0") != len(self._cluster.lab.hosts):
            raise LabError(f"The playbook had something to do:\n{output}")
