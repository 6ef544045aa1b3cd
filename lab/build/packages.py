"""Builds Debian packages, and signed flat apt repositories of them."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from email.utils import formatdate
from pathlib import Path
from tempfile import TemporaryDirectory

from ..cache import cached
from .commands import run
from .parts import Package
from .trees import cache_inputs, write_tree


def build_package(package: Package) -> Path:
    fields = {
        "Package": package.name,
        "Version": package.version,
        "Architecture": "amd64",
        "Maintainer": "gpucluster lab",
        "Depends": ", ".join(package.depends),
        "Description": f"{package.name}, packaged for the lab",
    }
    files = {
        **package.files,
        "/DEBIAN/control": "".join(f"{key}: {value}\n" for key, value in fields.items() if value),
    }
    if script := package.postinst:
        files["/DEBIAN/postinst"] = script if script.startswith("#!") else f"#!/bin/sh\nset -e\n{script}\n"
    file_name = f"{package.name}_{package.version.rpartition(':')[2]}_amd64.deb"

    def build(folder: Path) -> None:
        with TemporaryDirectory() as scratch:
            tree = Path(scratch, "tree")
            write_tree(tree, files)
            run("dpkg-deb", "-Znone", "--root-owner-group", "--build", tree, folder / file_name)

    return cached(f"package-{package.name}", cache_inputs(files), build) / file_name


def build_repository(name: str, archives: Sequence[Path]) -> Path:
    """A folder for `deb URL /`, with its public key as `Release.key`."""
    keys = signing_keys()

    def build(folder: Path) -> None:
        for archive in archives:
            (folder / archive.name).symlink_to(archive)
        index = "\n".join(_index_entry(archive) for archive in archives).encode()
        (folder / "Packages").write_bytes(index)
        (folder / "Release").write_text(
            f"Origin: gpucluster lab\nLabel: {name}\nDate: {formatdate(usegmt=True)}\nArchitectures: amd64\n"
            f"SHA256:\n {hashlib.sha256(index).hexdigest()} {len(index)} Packages\n"
        )
        (folder / "Release.key").symlink_to(keys / "public.asc")
        with _gpg() as gpg:
            run(*gpg, "--import", keys / "secret.asc")
            run(*gpg, "--digest-algo=SHA256", "-o", folder / "InRelease", "--clearsign", folder / "Release")

    return cached(f"repository-{name}", [keys / "public.asc", *map(str, archives)], build)


def signing_keys() -> Path:
    """A key pair made on this machine, which only lab hosts trust."""

    def build(folder: Path) -> None:
        with _gpg() as gpg:
            run(*gpg, "--passphrase=", "--quick-generate-key", "gpucluster lab", "ed25519", "sign", "never")
            (folder / "public.asc").write_text(run(*gpg, "--armor", "--export"))
            (folder / "secret.asc").touch(0o600)
            (folder / "secret.asc").write_text(run(*gpg, "--armor", "--export-secret-keys"))

    return cached("signing-key", ["ed25519"], build)


def _index_entry(archive: Path) -> str:
    control = run("dpkg-deb", "--field", archive).rstrip("\n")
    data = archive.read_bytes()
    digest = hashlib.sha256(data).hexdigest()
    return f"{control}\nFilename: ./{archive.name}\nSize: {len(data)}\nSHA256: {digest}\n"


@contextmanager
def _gpg() -> Iterator[list[str]]:
    with TemporaryDirectory() as home:
        try:
            yield ["gpg", "--batch", "--pinentry-mode=loopback", f"--homedir={home}"]
        finally:
            run("gpgconf", f"--homedir={home}", "--kill", "gpg-agent")
