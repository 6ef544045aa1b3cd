"""`gpucluster plan`: the real preview, in an operator's words."""

import enum
import json
from dataclasses import asdict
from typing import Annotated

import typer

from .stacks import BAD_INPUT, FINDING, FileArgument, JsonOption, StackOption, progress, stop


class Gate(str, enum.Enum):
    DISRUPTION = "disruption"
    REMOVAL = "removal"
    CHANGE = "change"


def plan(
    file: FileArgument = None,
    stack: StackOption = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="For a pull request.")] = False,
    fail_on: Annotated[list[Gate] | None, typer.Option(help="Exit with 1 if the plan has this.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Say what `pulumi up` would do to each node and add-on, and what that may cost."""
    # These take long to import, which `validate` must not pay for.
    from ..plan.boundary import changes_rules, newly_refused
    from ..plan.preview import QUICK_PREVIEW
    from ..plan.reading import messages, plan_of
    from ..plan.render import as_markdown, as_text
    from .project import Project

    if markdown and as_json:
        stop("Give either --markdown or --json.", BAD_INPUT)
    project = Project(file, stack)
    settings = project.settings
    progress("running `pulumi preview`")
    result = project.try_pulumi("preview", "--json", "--show-sames", "--non-interactive", env=QUICK_PREVIEW)
    preview = json.loads(result.stdout) if result.stdout.startswith("{") else {}
    if result.returncode:
        reasons = messages(preview, "error", "info#err") or [result.stderr.strip()]
        stop("\n".join(["The preview failed.", *reasons]), FINDING)
    made = plan_of(project.stack_name, settings, preview)
    if changes_rules(preview) and project.kubeconfig:
        made.warnings += newly_refused(project.api(), settings)
    if as_json:
        typer.echo(json.dumps(asdict(made) | {"disrupts": made.disrupts}, indent=2))
    else:
        typer.echo(as_markdown(made) if markdown else as_text(made), nl=False)
    has = {Gate.DISRUPTION: made.disrupts, Gate.REMOVAL: made.removed, Gate.CHANGE: made.changes}
    if closed := [gate.value for gate in fail_on or () if has[gate]]:
        stop(f"The plan has a {' and a '.join(closed)}, which --fail-on forbids.", FINDING)
    raise typer.Exit(FINDING if made.refused else 0)
