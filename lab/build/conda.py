"""Programs from conda-forge, fetched as plain archives and checked against pinned hashes."""

import hashlib
import os
import tarfile
import time
import urllib.request
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from shutil import copyfileobj

import zstandard

from ..cache import cached
from ..errors import LabError

CHANNEL = "https://conda.anaconda.org/conda-forge"
ATTEMPTS = 3
# Archive and SHA-256, by package and version.
ARCHIVES = {
    ("kubernetes-server", "1.34.3"): (
        "h6950dcc_0.conda",
        "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
    ),
    ("kubernetes-node", "1.34.3"): (
        "h6950dcc_0.conda",
        "d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16",
    ),
    ("kubernetes-client", "1.34.3"): (
        "h6950dcc_0.conda",
        "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
    ),
    ("kubernetes-server", "1.33.4"): (
        "hc050d84_0.conda",
        "a961963d4f91b4763933e3ca79fe67572a9a3a3826b1dfea4e159d0aca2f4cb9",
    ),
    ("kubernetes-node", "1.33.4"): (
        "hc050d84_0.conda",
        "9b18045f00f969cfd1691a7744bdd536e531c80b01178b73fadfc3fc181cb8aa",
    ),
    ("kubernetes-client", "1.33.4"): (
        "hc050d84_0.conda",
        "70e226ee1a834aa3d9d7010cdeebc5f51f52b0c370fb34e62a8ff1c8b4af32a1",
    ),
    ("kubernetes-helm", "3.15.1"): (
        "h519d9b9_0.conda",
        "f1de1c92ba2ffd965496b3eb74c0194f7607cb354279d570865485ff35c8b188",
    ),
    ("traefik", "3.7.1"): (
        "h1266ff2_0.conda",
        "3b807f754028a8c3df7e3f3abc88c441b33dc6d85601ec14faaca91b106a448a",
    ),
    ("shellcheck", "0.11.0"): (
        "ha770c72_1.conda",
        "09335c4ce927c3c47ffbe4f13c18b21cc0bf7b661dba8f7caba699f9e9f26bf3",
    ),
    ("prometheus", "2.34.0"): (
        "ha8f183a_0.tar.bz2",
        "8fa3d0b91d722c2e98ce9f74f497f9e5a7134f60cd9454766a84bd887b948954",
    ),
    ("actionlint", "1.7.12"): (
        "h8bc977c_0.conda",
        "1fff5ee0d83045ef90104ca83f52b4c44feb4ab2036fc7903fe9733f50721209",
    ),
    ("minio-server", "2025.01.20.14.49.07"): (
        "hbcca054_1.conda",
        "64ec235861580506d91aea596e7459afe2587322567246a35b247318606db43b",
    ),
    ("coredns", "1.8.4"): (
        "ha8f183a_0.tar.bz2",
        "c08a38880c25d4e5ac2be81f308530d3be55a25b7ee6cbeea67552a449273c7e",
    ),
}


def programs(package: str, version: str) -> Path:
    """The folder that holds a package's programs."""
    if (package, version) not in ARCHIVES:
        known = ", ".join(pinned for name, pinned in ARCHIVES if name == package)
        raise LabError(f"The lab has no {package} {version}. Choose one of: {known}.")
    suffix, sha256 = ARCHIVES[package, version]

    def build(folder: Path) -> None:
        archive = folder / f"{package}-{version}-{suffix}"
        channel = os.environ.get("GPUCLUSTER_LAB_CONDA_MIRROR", CHANNEL)
        _download(f"{channel}/linux-64/{archive.name}", sha256, archive)
        with _contents(archive) as contents:
            for member in contents:
                if (
                    member.isfile()
                    and member.name.startswith("bin/")
                    and (data := contents.extractfile(member))
                ):
                    program = folder / Path(member.name).name
                    with program.open("wb") as file:
                        copyfileobj(data, file)
                    program.chmod(0o755)
        archive.unlink()

    return cached(f"{package}-{version}", [sha256], build)


def _download(url: str, sha256: str, target: Path) -> None:
    for attempt in range(1, ATTEMPTS + 1):
        try:
            with urllib.request.urlopen(url, timeout=120) as response:
                data = response.read()
            break
        except (OSError, HTTPException) as error:
            if attempt == ATTEMPTS:
                raise LabError(f"Cannot download {url}: {error}. Check the network and run again.") from None
            time.sleep(attempt)
    if (found := hashlib.sha256(data).hexdigest()) != sha256:
        raise LabError(f"{url} has SHA-256 {found}, not the pinned {sha256}. It was not used.")
    target.write_bytes(data)


@contextmanager
def _contents(archive: Path) -> Iterator[tarfile.TarFile]:
    if archive.suffix != ".conda":
        with tarfile.open(archive) as contents:
            yield contents
        return
    with zipfile.ZipFile(archive) as outer, outer.open(f"pkg-{archive.stem}.tar.zst") as packed:
        stream = zstandard.ZstdDecompressor().stream_reader(packed)
        with tarfile.open(fileobj=stream, mode="r|") as contents:
            yield contents
