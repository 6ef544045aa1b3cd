"""Turns a description of files into a folder, and into the inputs of a cache key."""

import hashlib
from pathlib import Path, PurePosixPath
from shutil import copyfile

from ..cache import cache_root, fingerprint
from ..errors import LabError
from .parts import Content, Files, Link

# These are links into /usr on Debian. A folder of that name in an upper layer would hide the link.
MERGED_INTO_USR = ("bin", "sbin", "lib", "lib64")


def write_tree(root: Path, files: Files, *, all_executable: bool = False) -> None:
    for name, content in files.items():
        _write(root / _place(name), content, all_executable)


def cache_inputs(files: Files) -> list[str]:
    return [f"{name}={_identity(content)}" for name, content in sorted(files.items())]


def _place(name: str) -> PurePosixPath:
    path = PurePosixPath(name)
    if path.root != "/" or ".." in path.parts:
        raise LabError(
            f"{name!r} cannot name a file in a host, image or package: give a plain absolute path."
        )
    place = path.relative_to("/")
    return "usr" / place if place.parts and place.parts[0] in MERGED_INTO_USR else place


def _write(target: Path, content: Content, all_executable: bool) -> None:
    _make_folder(target.parent)
    if isinstance(content, Path) and content.is_dir():
        _make_folder(target)
        for child in content.iterdir():
            if child.name != "__pycache__":
                inner = Link(str(child.readlink())) if child.is_symlink() else child
                _write(target / child.name, inner, all_executable)
        return
    target.unlink(missing_ok=True)
    if isinstance(content, Link):
        target.symlink_to(content.target)
        return
    if isinstance(content, Path):
        copyfile(content, target)
    else:
        target.write_bytes(content.encode() if isinstance(content, str) else content)
    with target.open("rb") as file:
        is_program = file.read(4).startswith((b"#!", b"\x7fELF"))
    target.chmod(0o755 if all_executable or is_program else 0o644)


def _make_folder(folder: Path) -> None:
    """Like `mkdir -p`, but readable by everyone whatever the caller's umask."""
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir()
        folder.chmod(0o755)


def _identity(content: Content) -> str:
    if isinstance(content, Link):
        return f"link:{content.target}"
    if isinstance(content, Path):
        # A cached file's path already names what it was built from, and these are the large ones.
        return (
            f"cached:{content}" if content.is_relative_to(cache_root()) else f"copy:{fingerprint([content])}"
        )
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()
