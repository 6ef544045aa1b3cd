"""`python -m lab.toolchain`: prepare the lab's Pulumi and say which one it is."""

import sys

from ..errors import LabError
from . import ensure_pulumi

try:
    toolchain = ensure_pulumi()
except LabError as error:
    sys.exit(f"lab: {error}")
print(toolchain.description)
print(toolchain.pulumi)
