"""`python -m lab.emulated` fills the caches of the emulated host."""

import sys

from ..build.commands import install_prerequisites
from ..errors import LabError
from ..progress import say
from ..site import machine
from . import disk, tools


def main() -> None:
    try:
        machine.check()
        install_prerequisites()
        tools.emulator()
        disk.installed_system()
    except LabError as error:
        say(str(error))
        sys.exit(1)


if __name__ == "__main__":
    main()
