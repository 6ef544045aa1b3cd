"""Workload namespaces."""

from .base import Section


class Namespace(Section):
    labels: dict[str, str] = {}
    """Set on the namespace."""
    delete_on_removal: bool = False
    """Delete it, with all that it holds, when it leaves the file. Apply this one `up` before."""
