"""Workload namespaces."""

from typing import Annotated

from pydantic import Field, SecretStr

from .base import Section
from .marks import Mark
from .types import Labels, Line, Name, Quantity, RegistryHost


class PullCredentials(Section):
    server: RegistryHost
    """The registry's host, such as `ghcr.io`."""
    username: Line
    """The account."""
    token: SecretStr
    """Its token, as a secret."""


class Quota(Section):
    gpus: dict[Name, Annotated[int, Field(ge=0)]] = {}
    """Cards, by the name of their pool."""
    cpu: Quantity | None = None
    """Cores."""
    memory: Quantity | None = None
    """Such as `512Gi`."""
    storage: Quantity | None = None
    """The sum of all claims."""


class Namespace(Section):
    labels: Labels = {}
    """Set on the namespace."""
    delete_on_removal: bool = False
    """Delete it, with all that it holds, when it leaves the file. Apply this one `up` before."""
    bootstrap: Annotated[bool, Mark.LATER] = False
    """Add the ConfigMap `bootstrap-cm`, with the scripts that prepare a VM."""
    registry: Annotated[PullCredentials | None, Mark.LATER] = None
    """The login for pulling private images."""
    quota: Annotated[Quota | None, Mark.LATER] = None
    """The most that the namespace may ask for."""
