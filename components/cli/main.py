"""The gpucluster command. Exit status 0 is fine, 1 is a finding, 2 is bad input."""

from typing import Annotated

import typer

from .. import __version__
from .adopt import adopt
from .backup import backup
from .bundle import bundle
from .burn_in import test
from .check import check
from .drafts import discover, import_gshare
from .health import health, release, report
from .kubeconfig import kubeconfig
from .plan import plan
from .queues import queues
from .restore import restore
from .status import status
from .take_edit import take_edit
from .trust import trust
from .tunnel import tunnel
from .validate import validate
from .verify import verify

app = typer.Typer(
    help="Cluster tasks that Pulumi cannot do. `pulumi up` remains the only way to change a cluster.",
    no_args_is_help=True,
    add_completion=False,
    # A traceback with local variables would show keys.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(discover)
app.command("import")(import_gshare)
app.command()(trust)
app.command()(take_edit)
for command in (
    validate,
    check,
    plan,
    verify,
    status,
    queues,
    health,
    test,
    release,
    report,
    kubeconfig,
    tunnel,
    bundle,
    backup,
    restore,
    adopt,
):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"gpucluster {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """The options that come before a command."""


def main() -> None:
    app(prog_name="gpucluster")
