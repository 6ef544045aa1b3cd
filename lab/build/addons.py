"""Real add-ons under upstream's image names. They take minutes to build, so a story asks for them."""

from . import conda, go_programs
from .parts import Image


def images() -> list[Image]:
    """The tags are the charts'. The programs are Traefik 3.7.1, MetalLB 0.16.2 and local-path 0.0.37."""
    metallb = go_programs.programs("metallb")
    programs = {
        "docker.io/library/traefik:v3.7.11": conda.programs("traefik", "3.7.1") / "traefik",
        "quay.io/metallb/controller:v0.16.1": metallb / "controller",
        "quay.io/metallb/speaker:v0.16.1": metallb / "speaker",
        "docker.io/rancher/local-path-provisioner:v0.0.37": (
            go_programs.programs("local-path") / "local-path-provisioner"
        ),
    }
    return [
        Image([reference], {f"/usr/bin/{file.name}": file}, [f"/usr/bin/{file.name}"], base="python")
        for reference, file in programs.items()
    ]
