"""Commands that run on the operator's machine.

The state stores their text, so they must also work on other machines.
"""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pulumi
from pulumi_command import local

from ..agent.shared.digest import digest
from .tasks import SECRETS_VARIABLE

# The top-level package is `components` in a checkout, and `gpucluster` when installed from the wheel.
_LAUNCHER = (
    'for python in "$PULUMI_PYTHON_CMD" venv/bin/python .venv/bin/python "$VIRTUAL_ENV/bin/python" python3; '
    f'do command -v "$python" >/dev/null && exec "$python" -m {__package__}.tasks "$1"; done; '
    "echo No Python was found. Set PULUMI_PYTHON_CMD. >&2; exit 127"
)
_PROGRAM = Path(__file__).parent.parent


def as_request(request: Mapping[str, Any]) -> str:
    """Pulumi shows a change in JSON text key by key."""
    return json.dumps(request, sort_keys=True, separators=(",", ":"))


def task(
    name: str,
    request: Mapping[str, Any],
    secrets: Mapping[str, pulumi.Input[Any]],
    opts: pulumi.ResourceOptions,
    edit: pulumi.Input[str] | None = None,
    has_secrets: bool = True,
    **arguments: Any,
) -> local.Command:
    """`create` or `delete` names the task. Secrets are passed separately, so a preview can show the request.

    If `edit` is the output of `stamp`, the task runs again after each edit of the stack file. Without
    `has_secrets`, the values are stored as plain text, as the engine encrypts each secret after each step.
    """
    text: pulumi.Output[str] = pulumi.Output.all(**secrets).apply(partial(json.dumps, sort_keys=True))
    hidden: pulumi.Output[str] = pulumi.Output.secret(text) if has_secrets else pulumi.Output.unsecret(text)
    return local.Command(
        name,
        interpreter=["/bin/sh", "-c", _LAUNCHER, "gpucluster"],
        stdin=as_request(request),
        environment={SECRETS_VARIABLE: hidden} | ({} if edit is None else {"GPUCLUSTER_EDIT": edit}),
        add_previous_output_in_env=arguments.pop("add_previous_output_in_env", False),
        opts=opts,
        **arguments,
    )


def edit_of(settings: Mapping[str, Any]) -> dict[str, str]:
    """A new release of the program counts as an edit too, because it can change or break an add-on."""
    program = sorted(file.read_text("utf-8") for file in _PROGRAM.rglob("*.py"))
    return {"settings": digest(settings), "program": digest(program)}


def stamp(name: str, edit: pulumi.Input[str], opts: pulumi.ResourceOptions) -> local.Command:
    """A command whose output is new after each change of `edit`, even one that undoes the previous change.

    A command that fails or is killed keeps its old inputs in the state, so undoing the edit would not run it
    again. This command finishes before the commands that use its output start.
    """
    return local.Command(
        name,
        create='echo "$(date +%s) $$"',
        stdin=edit,
        add_previous_output_in_env=False,
        logging=local.Logging.NONE,
        opts=opts,
    )
