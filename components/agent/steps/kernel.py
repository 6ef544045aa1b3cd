"""The modules and sysctls that pod traffic needs. kubeadm no longer checks them."""

from collections.abc import Iterator
from functools import partial

from .. import system
from ..step import Change, Finding, Step

# Sorts after 99-sysctl.conf, where hardening guides turn forwarding off.
_SYSCTL_FILE = "/etc/sysctl.d/99-zz-gpucluster.conf"


class Kernel(Step):
    section = "kernel"

    def findings(self) -> Iterator[Finding]:
        yield from system.modules(self, self.settings["modules"])
        sysctls = self.settings["sysctls"]
        yield from self.file(_SYSCTL_FILE, "".join(f"{key} = {value}\n" for key, value in sysctls.items()))
        for key, value in sysctls.items():
            path = "/proc/sys/" + key.replace(".", "/")
            if (self.host.read(path) or "").strip() != value:
                yield Change(f"set {key} to {value}", partial(self.host.set, path, value))
