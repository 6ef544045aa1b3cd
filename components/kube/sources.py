"""Where a chart comes from."""

from typing import Any

from ..config.versions import Pin


def chart_location(pin: Pin) -> dict[str, Any]:
    """The arguments of a Helm release for a repository, an OCI reference, or a folder or archive."""
    if pin.source.startswith("oci://"):
        reference = pin.source.rstrip("/")
        whole = reference.rpartition("/")[2] == pin.name
        return {"chart": reference if whole else f"{reference}/{pin.name}", "version": pin.version}
    if pin.source.startswith(("https://", "http://")):
        return {"chart": pin.name, "version": pin.version, "repository_opts": {"repo": pin.source}}
    # Helm reads a bare `charts/hami` as a chart of the repository `charts`.
    return {"chart": pin.source if pin.source.startswith((".", "/")) else f"./{pin.source}"}
