"""Which cluster a snapshot of etcd comes from, by the objects in it."""

import gzip
import io
import mmap
import re
import tempfile
import zlib
from dataclasses import dataclass

from .etcd_file import Damaged, current_values
from .pki import Identity

# Kubernetes keeps both, and only Secrets are encrypted.
_CONFIG_MAPS = re.compile(rb"/[^/]+/configmaps/kube-system/(kube-root-ca\.crt|kubeadm-config)")
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")
# etcd's own largest quota is 8 GiB.
_LARGEST_UNPACKED = 16 << 30


@dataclass(frozen=True)
class Origin:
    authorities: tuple[str, ...]
    """The CAs that its pods trust, as PEM."""
    cluster: str | None
    kubernetes_version: str | None

    def has_authority_of(self, identity: Identity) -> bool:
        return identity.files["ca.crt"].split() in (authority.split() for authority in self.authorities)


def origin_of(snapshot: bytes) -> Origin | None:
    """None unless this is a whole snapshot, in gzip's format."""
    with tempfile.TemporaryFile() as unpacked:
        try:
            with gzip.GzipFile(fileobj=io.BytesIO(snapshot)) as packed:
                while block := packed.read(1 << 20):
                    unpacked.write(block)
                    if unpacked.tell() > _LARGEST_UNPACKED:
                        return None
            unpacked.flush()
            with mmap.mmap(unpacked.fileno(), 0, access=mmap.ACCESS_READ) as data:
                found = current_values(data, _CONFIG_MAPS)
        except (gzip.BadGzipFile, EOFError, zlib.error, ValueError, Damaged):
            return None
    by_name = {key.rpartition(b"/")[2]: value for key, value in found.items()}
    configuration = by_name.get(b"kubeadm-config", b"")
    return Origin(
        tuple(pem.decode() for pem in _CERTIFICATE.findall(by_name.get(b"kube-root-ca.crt", b""))),
        _first(rb'\nclusterName: "?([\w.-]+)', configuration),
        _first(rb"\nkubernetesVersion: v(\d+\.\d+\.\d+)", configuration),
    )


def _first(pattern: bytes, text: bytes) -> str | None:
    match = re.search(pattern, text)
    return match[1].decode() if match else None
