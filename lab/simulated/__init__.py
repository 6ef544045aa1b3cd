"""Stand-ins for the hardware, drivers, charts and operators that a lab cannot have for real."""

from pathlib import Path

from ..build.parts import Content, Image, Package


def images() -> list[Image]:
    return []


def packages() -> list[Package]:
    return []


def publish(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)


def stack_settings(base_url: str) -> dict[str, object]:
    base = base_url.rstrip("/")
    charts = {name: {"source": f"{base}/charts"} for name in ("flannel", "localPath", "gpuOperator", "hami")}
    manifests = {name: {"source": f"{base}/manifests/{name}-operator.yaml"} for name in ("kubevirt", "cdi")}
    return {"addons": charts | manifests}


def host_files(hardware: str | None) -> dict[str, Content]:
    return {}
