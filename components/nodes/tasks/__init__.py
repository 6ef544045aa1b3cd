"""What the local commands run. Each takes a request and its secrets, and imports no Pulumi."""

from collections.abc import Mapping
from typing import Any

SECRETS_VARIABLE = "GPUCLUSTER_SECRETS"

Request = Mapping[str, Any]


class TaskFailed(Exception):
    """The text says what was found and what to do."""
