"""The simulated packages, with NVIDIA's own toolkit and with what it looks for in a driver."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ..build.parts import Content, Files, Link, Package
from ..simulated.hosts import HOOKS
from ..simulated.programs import HOME
from . import nvml, programs

_SCRIPTS = Path(__file__).with_name("scripts")
_LIBRARIES = "/usr/lib/x86_64-linux-gnu"
_SMI = "/usr/bin/nvidia-smi"
_TOOLKIT = ("nvidia-container-runtime", "nvidia-ctk", "nvidia-cdi-hook")
# NVIDIA's package writes its default settings in the same way.
_WRITE_DEFAULTS = (
    "nvidia-ctk --quiet config --config-file=/etc/nvidia-container-runtime/config.toml --in-place"
)


def packages(simulated: Iterable[Package]) -> list[Package]:
    return [_made_real(package) for package in simulated]


def _made_real(package: Package) -> Package:
    match package.name:
        case "nvidia-container-toolkit-base":
            files = {f"/usr/bin/{name}": programs.toolkit() / name for name in _TOOLKIT}
            return replace(package, files=files, postinst=_WRITE_DEFAULTS)
        case "nvidia-driver-cuda":
            return replace(package, files=_with_libraries(package), postinst="ldconfig")
        case "nvidia-kernel-open-dkms" | "nvidia-kernel-dkms":
            return replace(package, files=_with_device_files(package.files))
    return package


def _with_libraries(driver: Package) -> dict[str, Content]:
    files, versioned = driver.files, f"libnvidia-ml.so.{driver.version.partition('-')[0]}"
    return {
        **files,
        f"{_LIBRARIES}/{versioned}": nvml.library(),
        f"{_LIBRARIES}/{nvml.SONAME}": Link(versioned),
        f"{HOME}/bin/nvidia-smi": files[_SMI],
        _SMI: _SCRIPTS / "nvidia-smi",
    }


def _with_device_files(files: Files) -> dict[str, Content]:
    hook, maker = f"{HOOKS}/nvidia", f"{HOME}/bin/device-files"
    return {**files, maker: _SCRIPTS / "device-files", hook: f"{files[hook]!s}{maker}\n"}
