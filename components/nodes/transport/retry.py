"""Decides from the command provider's error text whether a failed remote command is worth retrying."""

import re
from collections.abc import Sequence

from ...agent.core.errors import REBOOTING

_REBOOTING = f"Process exited with status {REBOOTING}:"
_CUT = re.compile(r"wait: remote command exited without|Process exited with status \d+ from signal|EOF\b")
_AGENT_REFUSED = re.compile(r"Process exited with status [12]:")
_MOST_CUTS = 5
NO_ANSWER = "To go on without the host, park it."
_HINTS = {
    "unable to authenticate": "Check `ssh.user`. Load the key with `ssh-add`, or set `ssh.privateKey`.",
    "host key mismatch": "The host showed a key that is not its pinned one. `gpucluster trust` shows both.",
    "failed attempts": f"SSH does not answer. Check the address and port. {NO_ANSWER}",
    "can't open file": "The agent is gone. If the host was reinstalled, raise the node's `generation`.",
    "python3: command not found": "Install python3 on the host.",
    "python3: not found": "Install python3 on the host.",
}


def can_heal(errors: Sequence[str]) -> bool:
    """`errors` contains each attempt's failure, newest first."""
    if was_cancelled(errors[0].partition("\n")[0]):
        return False
    if _AGENT_REFUSED.match(errors[0]) or sum(bool(_CUT.match(error)) for error in errors) > _MOST_CUTS:
        return False
    # A host that is shutting down or booting fails in many ways, so any error after a reboot or a cut
    # connection is retried. A host that never answered is not retried.
    return any(error.startswith(_REBOOTING) or _CUT.match(error) for error in errors)


def may_be_a_wrong_key(error: str) -> bool:
    """Behind a bastion, the provider reports a wrong key only as `handshake failed: EOF`."""
    return "ssh: handshake failed" in error and "unable to authenticate" not in error


def was_cancelled(error: str) -> bool:
    return "context canceled" in error


def began_reboot(error: str) -> bool:
    return error.startswith(_REBOOTING) and ": rebooting: " in error


def agents_words(command: str, error: str) -> str | None:
    """The agent's message. It starts with the node's name, after the command line and all progress."""
    lines, host = error.strip().splitlines(), command.rpartition("-")[0]
    starts = (
        n
        for n, line in enumerate(lines)
        if (name := re.match(r" *([\w-]+): ", line)) and _is_called(host, name[1])
    )
    start = max(starts, default=None)
    return None if start is None else "\n".join(lines[start:]).strip()


def _is_called(host: str, node: str) -> bool:
    """The resources of a second cluster have a prefix."""
    return host == node or host.endswith(f"-{node}")


def hint(error: str) -> str | None:
    return next((advice for symptom, advice in _HINTS.items() if symptom in error), None)
