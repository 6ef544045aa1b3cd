"""The agent as one archive that a host's Python runs. The same source always gives the same bytes."""

import hashlib
import io
import zipfile
from functools import cache
from pathlib import Path

from ...agent.core.host import COPY_PREFIX

_SOURCE = Path(__file__).parents[2] / "agent"


@cache
def archive(compression: int = zipfile.ZIP_STORED) -> bytes:
    """The default is for the archive that the state names: each build of zlib gives other bytes."""
    members = {
        f"gpucluster_agent/{file.relative_to(_SOURCE).as_posix()}": file for file in _SOURCE.rglob("*.py")
    }
    members["__main__.py"] = members.pop("gpucluster_agent/launch.py")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as bundle:
        for name, file in sorted(members.items()):
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3
            bundle.writestr(entry, file.read_bytes().replace(b"\r\n", b"\n"), compression)
    return buffer.getvalue()


@cache
def version() -> str:
    return hashlib.sha256(archive()).hexdigest()[:12]


def name_on_hosts() -> str:
    """Its file in the SSH user's home folder."""
    return f"{COPY_PREFIX}{version()}.pyz"
