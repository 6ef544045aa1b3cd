"""The pool's own arguments on the kernel line."""

from collections.abc import Iterator
from functools import partial

from ..reboot import owe_reboot, owes_reboot
from ..step import Change, Finding, Impact, Reboot, Step

DROP_IN = "/etc/default/grub.d/zz-gpucluster-arguments.cfg"
IOMMU_OFF = ("iommu=off", "intel_iommu=off", "amd_iommu=off")
_HEADER = "# Written by gpucluster, from `kernelArguments`.\n"
_START = 'GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX '


class KernelLine(Step):
    section = "kernelLine"

    def problems(self) -> Iterator[str]:
        if (missing := self._missing()) and not self.host.has_program("update-grub"):
            yield (
                f"the kernel line lacks `{' '.join(missing)}`, and the host has no `update-grub`. "
                "Set the line in its boot loader, reboot it and run again."
            )

    def findings(self) -> Iterator[Finding]:
        host, wanted = self.host, self.settings["arguments"]
        written = (host.read(DROP_IN) or "").partition(_START)[2].rstrip('"\n').split()
        if dropped := set(written) & set(self._running()) - set(wanted):
            summary = f"take `{' '.join(sorted(dropped))}` off the kernel line"
            yield Change(summary, partial(owe_reboot, host, self.section), Impact.DRAIN)
        if (wanted or host.exists(DROP_IN)) and host.has_program("update-grub"):
            text = f'{_HEADER}{_START}{" ".join(wanted)}"\n'
            yield from self.file(DROP_IN, text, then=partial(host.run, "update-grub"))
        if (missing := self._missing()) or owes_reboot(host, self.section):
            yield Reboot(
                f"a new kernel line{' with' * bool(missing)} {' '.join(missing)}".strip(),
                f"the host came back with the kernel line `{' '.join(self._running())}`, although {DROP_IN} "
                "adds to it. Something else boots this host: set the arguments there.",
            )

    def _running(self) -> list[str]:
        return (self.host.read("/proc/cmdline") or "").split()

    def _missing(self) -> list[str]:
        return [argument for argument in self.settings["arguments"] if argument not in self._running()]
