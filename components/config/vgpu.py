"""NVIDIA's vGPU software, which is licensed and so comes from the user."""

from pydantic import SecretStr

from .base import Section


class RegistryLogin(Section):
    username: str
    """The account."""
    password: SecretStr
    """Its password or token, as a secret."""


class VgpuManager(Section):
    """One of `image` and `package`."""

    image: str | None = None
    """A private image, as `registry/name:version`. The operator appends the OS, such as `-ubuntu24.04`."""
    login: RegistryLogin | None = None
    """For the image's registry."""
    package: str | None = None
    """The host package: its name in an apt repository of the host, or the path of a `.deb` on the host."""


class Vgpu(Section):
    manager: VgpuManager = VgpuManager()
    """The vGPU Manager, which is the driver of `vgpu` pools."""
    licence: SecretStr | None = None
    """The client configuration token, as a secret. VMs get it from the Secret `vgpu-licence`."""
    licence_settings: dict[str, str] = {}
    """Lines of the guests' `gridd.conf`, over `FeatureType=1`."""


def split_image(image: str) -> tuple[str, str, str]:
    """An image's repository, name and version, as the operator wants them. A missing part is empty."""
    repository, _, last = image.rpartition("/")
    name, _, version = last.partition(":")
    return repository, name, version
