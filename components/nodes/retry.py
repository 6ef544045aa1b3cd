"""Which failures of a remote command can heal, from the command provider's words."""

import re
from collections.abc import Sequence

from ..agent.errors import REBOOTING

_REBOOTING = f"Process exited with status {REBOOTING}:"
_CUT = re.compile(r"wait: remote command exited without|Process exited with status \d+ from signal|EOF\b")
_AGENT_REFUSED = re.compile(r"Process exited with status [12]:")
_MOST_CUTS = 5
_HINTS = {
    "unable to authenticate": "Check `ssh.user`. Load the key with `ssh-add`, or set `ssh.privateKey`.",
    "host key mismatch": "The host showed a key that is not its pinned one. `gpucluster trust` shows both.",
    "failed attempts": "SSH does not answer. Check the address and port; to go on without the host, park it.",
    "can't open file": "The agent is gone. If the host was reinstalled, raise the node's `generation`.",
    "python3: command not found": "Install python3 on the host.",
    "python3: not found": "Install python3 on the host.",
}


def can_heal(errors: Sequence[str]) -> bool:
    """`errors` holds each attempt's failure, newest first."""
    if was_cancelled(errors[0].partition("\n")[0]):
        return False
    if _AGENT_REFUSED.match(errors[0]) or sum(bool(_CUT.match(error)) for error in errors) > _MOST_CUTS:
        return False
    # A host that is going down or coming up fails in many ways. One that never answered will not.
    return any(error.startswith(_REBOOTING) or _CUT.match(error) for error in errors)


def may_be_a_wrong_key(error: str) -> bool:
    """Behind a bastion, the provider's last words on a wrong key are `handshake failed: EOF`."""
    return "ssh: handshake failed" in error and "unable to authenticate" not in error


def was_cancelled(error: str) -> bool:
    return "context canceled" in error


def began_reboot(error: str) -> bool:
    return error.startswith(_REBOOTING) and ": rebooting: " in error


def hint(error: str) -> str | None:
    return next((advice for symptom, advice in _HINTS.items() if symptom in error), None)
