"""What each example stack asks of its hosts, and what it runs on the operator's machine."""

import json
import re
from pathlib import Path

import pytest
from pulumi.runtime.rpc import unwrap_rpc_secret

from components.nodes.tasks import SECRETS_VARIABLE

from .engine import NAMES, example, run
from .pinned import assert_yaml

EXPECTED = Path(__file__).with_name("expected")
DIGESTS = ("program", "agent", "secrets")
pytestmark = pytest.mark.usefixtures("offline")


def secret_names(value):
    """The keys of a secret request. Its values are made anew for each cluster."""
    if not isinstance(value, dict):
        return "[secret]"
    return {key: secret_names(item) for key, item in sorted(value.items())}


def request_of(text):
    return {key: "..." if key in DIGESTS else value for key, value in json.loads(text).items()}


class Sections:
    """Writes a large section once, and refers to it wherever another request repeats it."""

    def __init__(self):
        self._first = {}

    def shortened(self, command, request):
        return {key: self._section(command, key, value) for key, value in request.items()}

    def _section(self, command, key, value):
        text = json.dumps(value, sort_keys=True)
        first = self._first.setdefault((key, text), command)
        return value if first == command or len(text) < 60 else f"as in {first}"


def commands_of(engine, kind):
    """Sorted by name. Digests of the agent's and the program's code are not what these files pin."""
    sections, commands = Sections(), {}
    for (name, type_), inputs in sorted(engine.inputs.items()):
        if type_ != f"command:{kind}:Command":
            continue
        commands[name] = {
            action: re.sub(r"\S+\.pyz", "AGENT", inputs[action])
            for action in ("create", "update", "delete")
            if action in inputs
        }
        if "interpreter" in inputs:
            commands[name] |= sections.shortened(name, {"interpreter": inputs["interpreter"]})
        for variable, text in sorted(unwrap_rpc_secret(inputs.get("environment", {})).items()):
            is_secrets = variable == SECRETS_VARIABLE
            commands[name][variable] = sorted(json.loads(unwrap_rpc_secret(text))) if is_secrets else "..."
        if "stdin" in inputs:
            commands[name]["request"] = sections.shortened(name, request_of(inputs["stdin"]))
    return commands


@pytest.mark.parametrize("name", NAMES)
def test_an_example_sends_its_hosts_and_local_commands_the_expected_requests(name):
    engine = run(example(name))
    claims = {command: {"request": secret_names(request)} for command, request in engine.claims.items()}

    assert_yaml(
        EXPECTED / f"{name}.hosts.yaml", dict(sorted((commands_of(engine, "remote") | claims).items()))
    )
    assert_yaml(EXPECTED / f"{name}.local.yaml", commands_of(engine, "local"))
