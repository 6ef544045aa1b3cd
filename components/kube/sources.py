"""Where a chart comes from."""

from dataclasses import replace
from typing import Any

from ..config.stack import Stack
from ..config.versions import ADDONS, Pin
from . import files
from .downloads import Downloader, explained, is_remote, oci_reference


def chart_location(pin: Pin) -> dict[str, Any]:
    """The arguments of a Helm release for a repository, an OCI reference, or a folder or archive."""
    if pin.source.startswith("oci://"):
        return {"chart": oci_reference(pin), "version": pin.version}
    if is_remote(pin):
        return {"chart": pin.name, "version": pin.version, "repository_opts": {"repo": pin.source}}
    # Helm reads a bare `charts/hami` as a chart of the repository `charts`.
    return {"chart": pin.source if pin.source.startswith((".", "/")) else f"./{pin.source}"}


def within_reach(stack: Stack, pin: Pin) -> Pin:
    """The chart as a file, where the site has a bundle or needs us to download it."""
    if not is_remote(pin):
        return pin
    if stack.site.bundle:
        return replace(pin, source=files.from_bundle(stack.site.bundle, bundled_chart(pin)).as_posix())
    if not Downloader(stack).is_needed_for(pin):
        return pin
    kept = files.WORK_FOLDER / "downloads" / f"{pin.name}-{files.digest(pin.source + pin.version)}.tgz"
    if not kept.exists():
        files.write(kept, download_chart(stack, pin))
    return replace(pin, source=f"./{kept.as_posix()}")


def bundled_chart(pin: Pin) -> str:
    return f"charts/{pin.name}-{pin.version}.tgz"


def download_chart(stack: Stack, pin: Pin) -> bytes:
    key = next(key for key, ours in ADDONS.items() if ours.name == pin.name)
    fix = "Check it, and `site.proxy` and `site.caBundle`. A site without internet needs `site.bundle`."
    with explained(key, pin.source, fix):
        return Downloader(stack).chart(pin)
