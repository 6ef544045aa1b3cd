"""Pulumi's own releases: the CLI and its plugins."""

import hashlib
import os
import platform
import shutil
import subprocess
import tarfile
import tempfile
import urllib.request
from http.client import HTTPException
from importlib.metadata import version
from pathlib import Path, PurePosixPath
from typing import IO

from ..errors import LabError
from .recipe import Recipe

RELEASES = "https://github.com/pulumi/pulumi/releases/download"
MIRROR_VARIABLE = "GPUCLUSTER_LAB_PULUMI_MIRROR"
SILENCE_SECONDS = 8
PLUGIN_SECONDS = 300
ARCHITECTURES = {"x86_64": "x64", "amd64": "x64", "aarch64": "arm64", "arm64": "arm64"}
CLI_FILES = ("pulumi", "pulumi-language-python", "pulumi-language-python-exec")


class Unavailable(Exception):
    """A release cannot be had from here; the lab falls back on its own builds."""


def official_cli() -> Recipe:
    """The CLI that was released together with the installed Python SDK."""
    wanted = version("pulumi")
    return Recipe("pulumi-release", (wanted,), lambda folder: _download_cli(wanted, folder))


def official_plugin(pulumi: Path, name: str) -> Recipe:
    wanted = plugin_version(name)
    return Recipe(
        f"pulumi-{name}-release", (wanted,), lambda folder: _install_plugin(pulumi, name, wanted, folder)
    )


def plugin_version(name: str) -> str:
    """The version that a program will ask the engine for."""
    return version(f"pulumi-{name}")


def plugin_path(home: Path, name: str) -> Path:
    return home / "plugins" / f"resource-{name}-v{plugin_version(name)}" / f"pulumi-resource-{name}"


def users_plugin(name: str) -> Path | None:
    """The plugin in the user's own Pulumi home. A link is how a lab's home points at its stand-ins."""
    path = plugin_path(Path(os.environ.get("PULUMI_HOME") or Path.home() / ".pulumi"), name)
    return path if os.access(path, os.X_OK) and not path.is_symlink() else None


def archive_name(wanted: str) -> str:
    architecture = ARCHITECTURES.get(platform.machine().lower(), platform.machine())
    return f"pulumi-v{wanted}-{platform.system().lower()}-{architecture}.tar.gz"


def _download_cli(wanted: str, folder: Path) -> None:
    release = f"{(os.environ.get(MIRROR_VARIABLE) or RELEASES).rstrip('/')}/v{wanted}"
    name = archive_name(wanted)
    with tempfile.TemporaryFile(dir=folder) as listing, tempfile.TemporaryFile(dir=folder) as archive:
        _fetch(f"{release}/pulumi-{wanted}-checksums.txt", listing)
        rows = [line.split() for line in listing.read().decode(errors="replace").splitlines()]
        expected = next((row[0] for row in rows if row[1:] == [name]), None)
        if expected is None:
            raise Unavailable(f"{release} lists no checksum for {name}")
        found = _fetch(f"{release}/{name}", archive)
        if found != expected:
            raise LabError(
                f"{release}/{name} has the SHA-256 {found}, but its release lists {expected}. "
                "The download was damaged or altered, and was not unpacked. Run again."
            )
        _unpack(archive, folder)


def _fetch(url: str, target: IO[bytes]) -> str:
    """Download into `target`, rewind it, and return its SHA-256."""
    digest = hashlib.sha256()
    try:
        with urllib.request.urlopen(url, timeout=SILENCE_SECONDS) as response:
            while chunk := response.read(1 << 20):
                digest.update(chunk)
                target.write(chunk)
    except (OSError, HTTPException, ValueError) as error:
        raise Unavailable(f"{url}: {getattr(error, 'reason', error)}") from error
    target.seek(0)
    return digest.hexdigest()


def _unpack(archive: IO[bytes], folder: Path) -> None:
    with tarfile.open(fileobj=archive, mode="r|gz") as tar:
        for member in tar:
            name = PurePosixPath(member.name).name
            if name in CLI_FILES and member.isfile() and (source := tar.extractfile(member)):
                with (folder / name).open("wb") as target:
                    shutil.copyfileobj(source, target)
                (folder / name).chmod(0o755)
    if missing := [name for name in CLI_FILES if not (folder / name).exists()]:
        raise Unavailable(f"the release's archive lacks {', '.join(missing)}")


def _install_plugin(pulumi: Path, name: str, wanted: str, folder: Path) -> None:
    """Make `folder` a Pulumi home that holds the plugin."""
    if users_copy := users_plugin(name):
        shutil.copytree(users_copy.parent, plugin_path(folder, name).parent)
        return
    env = {**os.environ, "PULUMI_HOME": str(folder.absolute()), "PULUMI_SKIP_UPDATE_CHECK": "true"}
    command = [str(pulumi), "plugin", "install", "resource", name, wanted, "--exact", "--non-interactive"]
    try:
        result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=PLUGIN_SECONDS)
    except subprocess.TimeoutExpired:
        raise Unavailable(f"`pulumi plugin install` did not finish in {PLUGIN_SECONDS} s") from None
    if result.returncode != 0 or not plugin_path(folder, name).exists():
        raise Unavailable(
            (result.stderr.strip() or "`pulumi plugin install` gave no plugin").splitlines()[-1]
        )
