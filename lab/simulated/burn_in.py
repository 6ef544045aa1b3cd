"""Stand-ins for the images of `gpucluster test`. They read the simulated hardware, and measure nothing."""

from ..build.parts import Image
from .programs import launcher, shell, sources


def images(dcgm: str, nccl: str) -> list[Image]:
    code = sources("host", "pods")
    diagnostics = {
        "/usr/bin/nv-hostengine": shell("true"),
        "/usr/bin/dcgmi": launcher("pods.burn_in", "dcgmi"),
    }
    return [
        Image([dcgm], code | diagnostics, base="python"),
        Image([nccl], code | {"/usr/bin/torchrun": launcher("pods.burn_in", "torchrun")}, base="python"),
    ]
