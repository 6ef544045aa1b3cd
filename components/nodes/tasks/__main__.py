"""Runs the task that the argument names. The task names are stored in users' Pulumi state."""

import json
import os
import sys
from importlib import import_module

from ...kube.client import ApiError
from . import SECRETS_VARIABLE, TaskFailed

_TASKS = {
    "host-key": ("first_contact", "remember"),
    "identity": ("identity", "establish"),
    "roster": ("roster", "reconcile"),
    "labels": ("labels", "apply"),
    "verify": ("verify", "verify"),
    "own-network": ("verify", "await_own_network"),
    "hand-over": ("plugins", "hand_over"),
    "hand-to-kueue": ("queues", "hand_to_kueue"),
    "leave": ("leave", "leave"),
    "teardown": ("leave", "teardown"),
}

if __name__ == "__main__":
    module, function = _TASKS[sys.argv[1]]
    run = getattr(import_module(f".{module}", __package__), function)
    try:
        run(json.load(sys.stdin), json.loads(os.environ.pop(SECRETS_VARIABLE)))
    except TaskFailed as error:
        sys.exit(str(error))
    except ApiError as error:
        sys.exit(f"Stopped, as {error}. No node was reset. See docs/troubleshooting.md, then run again.")
