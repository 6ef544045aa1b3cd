"""The cluster's identity: its CAs and keys, and all that is derived from them."""

import base64
import hashlib
import hmac
import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from functools import cached_property

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from ...agent.kubernetes.kubeadm import PKI_FILES
from ...kube.kubeconfig import Api, as_data

IDENTITY_FILES = [*PKI_FILES, "encryption.key"]
RENEWAL_PERIOD = timedelta(days=180)
_AUTHORITIES = {"ca": "kubernetes", "front-proxy-ca": "front-proxy-ca", "etcd-ca": "etcd-ca"}
KUBEADM_ADMINS = "kubeadm:cluster-admins"
_LONGEST_RUN = timedelta(days=30)
_CLOCK_SLACK = timedelta(minutes=5)
_EPOCH = datetime(2020, 1, 1, tzinfo=timezone.utc)


@dataclass(frozen=True)
class Identity:
    files: Mapping[str, str]

    @classmethod
    def generate(cls, now: datetime) -> "Identity":
        files = {"encryption.key": base64.b64encode(secrets.token_bytes(32)).decode()}
        for name, common_name in _AUTHORITIES.items():
            # RSA, as its signatures are repeatable, which keeps a kubeconfig the same from run to run.
            key = rsa.generate_private_key(65537, 2048)
            files[f"{name}.crt"], files[f"{name}.key"] = _authority(common_name, key, now), _key_pem(key)
        signer = rsa.generate_private_key(65537, 2048)
        public = signer.public_key().public_bytes(
            serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        return cls(files | {"sa.key": _key_pem(signer), "sa.pub": public.decode()})

    @classmethod
    def parse(cls, text: str) -> "Identity":
        return cls(json.loads(text))

    @cached_property
    def _certificate(self) -> x509.Certificate:
        return x509.load_pem_x509_certificate(self.files["ca.crt"].encode())

    @property
    def authority(self) -> str:
        return self._certificate.fingerprint(hashes.SHA256()).hex()

    def files_for(self, is_control_plane: bool) -> dict[str, str]:
        """A node's secrets. A worker gets no private key."""
        return {
            **(self.files if is_control_plane else {"ca.crt": self.files["ca.crt"]}),
            "not-before": str(int(self._certificate.not_valid_before_utc.timestamp())),
        }

    def admin_kubeconfig(
        self, name: str, server: str, proxy_url: str | None, now: datetime, generation: int = 0
    ) -> str:
        """The admin kubeconfig.

        It stays the same for one renewal period, and is valid for two more periods.
        """
        period = (now - _EPOCH) // RENEWAL_PERIOD
        issue = f"{period} of generation {generation}" if generation else str(period)
        start = _EPOCH + period * RENEWAL_PERIOD
        user = self._client(
            admin_user(generation),
            None if generation else KUBEADM_ADMINS,
            self._derive_key(f"admin key {issue}"),
            int.from_bytes(self._derive(f"admin serial {issue}")[:16], "big"),
            (start - timedelta(days=1), start + 3 * RENEWAL_PERIOD),
        )
        return Api(name, server, self.files["ca.crt"], proxy_url).kubeconfig("admin", user)

    def run_kubeconfig(self, name: str, server: str, proxy_url: str | None, now: datetime) -> str:
        """The kubeconfig with which the program withdraws and grants the admin's rights.

        It is never stored.
        """
        user = self._client(
            "gpucluster-run",
            "system:masters",
            ec.generate_private_key(ec.SECP256R1()),
            x509.random_serial_number(),
            (now - timedelta(days=1), now + _LONGEST_RUN),
        )
        return Api(name, server, self.files["ca.crt"], proxy_url).kubeconfig("run", user)

    @cached_property
    def _signer(self) -> rsa.RSAPrivateKey:
        signer = serialization.load_pem_private_key(self.files["ca.key"].encode(), None)
        assert isinstance(signer, rsa.RSAPrivateKey)
        return signer

    def _client(
        self,
        user: str,
        group: str | None,
        key: ec.EllipticCurvePrivateKey,
        serial: int,
        validity: tuple[datetime, datetime],
    ) -> dict[str, str]:
        groups = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group)] if group else []
        subject = x509.Name([*groups, x509.NameAttribute(NameOID.COMMON_NAME, user)])
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._signer.public_key())
        certificate = (
            x509.CertificateBuilder(self._certificate.subject, subject, key.public_key(), serial)
            .not_valid_before(validity[0])
            .not_valid_after(validity[1])
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]), critical=False)
            .add_extension(issuer, critical=False)
            .sign(self._signer, hashes.SHA256())
        )
        return {
            "client-certificate-data": as_data(certificate.public_bytes(serialization.Encoding.PEM).decode()),
            "client-key-data": as_data(_key_pem(key)),
        }

    def ssh_key(self, purpose: str, node: str) -> tuple[str, str]:
        """A private and a public key.

        They derive from the CA's key, so they survive the loss of the state.
        """
        key = self._derive_key(f"ssh key {purpose} {node}")
        public = key.public_key().public_bytes(
            serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
        )
        return _key_pem(key), public.decode()

    def seal(self, files: Mapping[str, str]) -> str:
        """A digest that changes with these secrets, and gives no way to test a guess without the CA's key."""
        return self._derive(f"seal {json.dumps(files, sort_keys=True)}").hex()[:16]

    def _derive_key(self, purpose: str) -> ec.EllipticCurvePrivateKey:
        return ec.derive_private_key(int.from_bytes(self._derive(purpose)[:31], "big"), ec.SECP256R1())

    def _derive(self, purpose: str) -> bytes:
        return hmac.digest(self.files["ca.key"].encode(), purpose.encode(), hashlib.sha256)


def admin_user(generation: int) -> str:
    return f"gpucluster-admin-{generation}" if generation else "gpucluster-admin"


def _authority(common_name: str, key: rsa.RSAPrivateKey, now: datetime) -> str:
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])
    usage = x509.KeyUsage(
        digital_signature=True,
        content_commitment=False,
        key_encipherment=True,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SLACK)
        .not_valid_after(now + timedelta(days=3650))
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
    return certificate.public_bytes(serialization.Encoding.PEM).decode()


def _key_pem(key: rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey) -> str:
    return key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    ).decode()
