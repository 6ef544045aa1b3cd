"""Stand-ins for the hardware, drivers, charts and operators that a lab cannot have for real."""

from ..build.parts import Package
from .containers import images
from .downloads import DRIVER_REPOSITORY, publish
from .hosts import host_files
from .nvidia_packages import driver_packages, toolkit_packages, vgpu_manager_package

__all__ = ["host_files", "images", "packages", "publish", "stack_settings"]


def packages() -> list[Package]:
    return [*driver_packages(), vgpu_manager_package(), *toolkit_packages()]


def stack_settings(base_url: str) -> dict[str, object]:
    base = base_url.rstrip("/")
    charts = {name: {"source": f"{base}/charts"} for name in ("flannel", "localPath", "gpuOperator", "hami")}
    manifests = {name: {"source": f"{base}/manifests/{name}-operator.yaml"} for name in ("kubevirt", "cdi")}
    drivers = {"url": f"{base}/{DRIVER_REPOSITORY}/", "keyUrl": f"{base}/{DRIVER_REPOSITORY}/Release.key"}
    return {"addons": charts | manifests, "site": {"apt": {"nvidiaDriver": drivers}}}
