"""kubeadm, kubelet and kubectl, at one version and held there."""

import re
from collections.abc import Iterator

from .. import apt
from ..errors import Refusal
from ..step import Finding, Impact, Step

_VERSION_COMMANDS = {
    "kubeadm": ("version", "-o", "short"),
    "kubelet": ("--version",),
    "kubectl": ("version", "--client"),
}


class KubernetesPackages(Step):
    section = "kubernetes"

    def problems(self) -> Iterator[str]:
        if "repository" not in self.settings:
            for mismatch in self._mismatches():
                yield f"`kubernetes.install` is preinstalled, but {mismatch}. Install it, or use apt."

    def findings(self) -> Iterator[Finding]:
        if "repository" not in self.settings:
            return
        repository = self.settings["repository"]
        yield from apt.repository(self.host, "kubernetes", repository["url"], repository["keyUrl"])
        # The revision after the dash differs between releases.
        pinned = [f"{name}={self.settings['version']}-*" for name in _VERSION_COMMANDS]
        yield from apt.packages(self.host, [*pinned, "cri-tools", "kubernetes-cni"], Impact.DRAIN)
        yield from apt.holds(self.host, list(_VERSION_COMMANDS))

    def verify(self) -> None:
        for mismatch in self._mismatches():
            raise Refusal(f"{mismatch}. Remove the copy that comes before the package's on the PATH.")

    def _mismatches(self) -> Iterator[str]:
        for program, arguments in _VERSION_COMMANDS.items():
            found = re.search(r"v(\d+\.\d+\.\d+)", self.host.attempt(program, *arguments).stdout)
            if not found:
                yield f"{program} is missing"
            elif found[1] != self.settings["version"]:
                yield f"{program} is {found[1]}, not {self.settings['version']}"
