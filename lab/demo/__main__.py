"""`python -m lab.demo [stop]`."""

import sys
import tempfile
from pathlib import Path

from ..errors import LabError
from ..progress import say
from ..project import CHECKOUT, Project
from ..site import why_no_lab
from ..stock import stock_charts
from . import keeper

_EXAMPLE = "hami"


def preview_example(reason: str) -> None:
    say(f"no lab can run here: {reason}. Previewing the example stack `{_EXAMPLE}`, which contacts no host.")
    say("its hosts do not exist, so made-up keys stand in for those that `gpucluster trust` would pin")
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder, "demo"), lambda argv: [str(part) for part in argv], _EXAMPLE)
        say(f"using {project.toolchain.description}")
        project.copy_settings(CHECKOUT / "stacks" / f"Pulumi.{_EXAMPLE}.yaml")
        stock_charts(project.folder)
        project.echo = True
        project.pulumi("preview", "--suppress-progress")
    say(
        f"that was a preview only, as {reason}. On Debian or Ubuntu, run `sudo make demo` for a real cluster."
    )


def main(action: str = "start") -> int:
    if action == "keep":
        keeper.keep()
    elif action == "stop":
        say("the demo has stopped" if keeper.stop() else "no demo is running")
    elif reason := why_no_lab():
        preview_example(reason)
    elif not keeper.start():
        return 1
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except LabError as error:
        sys.exit(str(error))
