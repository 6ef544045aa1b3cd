"""A stack on a lab's hosts, and kubectl for it."""

import json
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from .errors import LabError
from .project import Project
from .site import Lab
from .site.settings import merged

BUSYBOX = "docker.io/library/busybox:1.37.0"
PROXY_URL = "socks5://127.0.0.1:1080"

T = TypeVar("T")


class Cluster(Project):
    def __init__(self, lab: Lab, stack: str = "lab") -> None:
        super().__init__(lab.work_dir / stack, lab.client_command, stack)
        self.lab = lab
        self.key = self.secret(lab.private_key.read_text())

    def nodes(self, *names: str, with_keys: bool = True) -> dict[str, Any]:
        """A pool's `nodes`, for these hosts of the lab. Without their keys, they need `gpucluster trust`."""
        entries: dict[str, dict[str, Any]] = {}
        for host in (self.lab.hosts[name] for name in names):
            entries[host.name] = {"address": host.address} | ({"hostKey": host.host_key} if with_keys else {})
            if host.ssh_address != host.address:
                entries[host.name]["ssh"] = {"host": host.ssh_address}
        return entries

    def configure(self, settings: Mapping[str, Any]) -> None:
        """Write the stack file: these settings over the site's and the way in."""
        access: dict[str, Any] = {"ssh": {"user": self.lab.ssh_user, "privateKey": self.key}}
        if bastion := self.lab.bastion:
            access["ssh"]["bastion"] = {"host": bastion.ssh_address, "hostKey": bastion.host_key}
            access["kubernetes"] = {"proxyUrl": PROXY_URL}
        self.write(merged(merged(self.lab.stack_settings(), access), settings))

    def use_own_home(self) -> Path:
        """A home without a known_hosts. The user's may know other machines by the lab's addresses."""
        home = self.folder / "home"
        (home / ".ssh").mkdir(parents=True)
        self.settings["HOME"] = str(home)
        return home

    def fetch_kubeconfig(self) -> None:
        self.gpucluster("kubeconfig", "--stack", self.stack, "--output", self.settings["KUBECONFIG"])

    def kubectl(self, *arguments: str, check: bool = True, input: str = "") -> str:
        cache = f"--cache-dir={self.folder / 'kubectl-cache'}"
        return self.run([self.lab.kubectl, cache, *arguments], check=check, input=input).stdout

    def get(self, *arguments: str) -> Any:
        return json.loads(self.kubectl("get", *arguments, "--output=json"))

    def apply(self, *objects: Mapping[str, Any]) -> None:
        self.kubectl(
            "apply", "-f", "-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        )

    def devices(self, node: str) -> dict[str, int]:
        """The devices that a node offers."""
        allocatable = self.get("node", node)["status"]["allocatable"]
        return {
            name: int(count.replace("k", "000"))
            for name, count in allocatable.items()
            if "/" in name and count != "0"
        }

    def run_pod(self, name: str, script: str, limits: Mapping[str, int] | None = None, **spec: Any) -> str:
        """Run a shell script to its end in a pod with this `spec`, and return what it printed."""
        return self.run_to_end(pod(name, script, limits, restartPolicy="Never", **spec))

    def run_to_end(self, manifest: Mapping[str, Any]) -> str:
        name = manifest["metadata"]["name"]
        self.apply(manifest)
        ended = ("Succeeded", "Failed")
        try:
            eventually(lambda: self.get("pod", name)["status"]["phase"] in ended, f"the end of pod {name}")
        except LabError as error:
            raise LabError(f"{error}\n{self.kubectl('describe', 'pod', name)[-2500:]}") from None
        log = self.kubectl("logs", name)
        if self.get("pod", name)["status"]["phase"] != "Succeeded":
            raise LabError(f"The pod {name} failed:\n{log}")
        return log


def pod(name: str, script: str, limits: Mapping[str, int] | None = None, **spec: Any) -> dict[str, Any]:
    container = {
        "name": "main",
        "image": BUSYBOX,
        "command": ["sh", "-ec", script],
        "resources": {"limits": dict(limits or {})},
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app": name}},
        "spec": {"containers": [container], "terminationGracePeriodSeconds": 0, **spec},
    }


def eventually(condition: Callable[[], T], what: str, seconds: float = 240) -> T:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise LabError(f"Waited {seconds:.0f} s in vain for {what}.")
        time.sleep(1)
    return result
