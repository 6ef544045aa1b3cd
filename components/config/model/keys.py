"""Checks of host keys and certificates. Many stacks have neither, so `cryptography` is imported lazily."""

import base64
import hashlib
import re

from pydantic import SecretStr

from ..problems import Invalid, InvalidSecret

HOST_KEY_TYPES = ("ssh-ed25519", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp521")
# A placeholder for a host key that a preview does not know yet. Its bytes spell a sentence, so nobody has
# the matching private key.
KEY_OF_NO_HOST = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIG5vdCBrbm93biB1bnRpbCB0aGUgaG9zdCBleGlzdHMu"
HOW_TO_CHECK = (
    "If the host was reinstalled, `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` on its console "
    "prints the same fingerprint."
)
_WHERE_FROM = "Copy the line in the host's /etc/ssh/ssh_host_ed25519_key.pub."
# PEM says so in words. OpenSSH's format begins with its name and a cipher, which is otherwise `none`.
_NEEDS_A_PASSPHRASE = re.compile("BEGINENCRYPTED|Proc-Type:4,ENCRYPTED|b3BlbnNzaC1rZXktdjEAAAAA(?!BG5vbmU)")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----([^-]*)-----END CERTIFICATE-----")


def host_key(text: str) -> str:
    """Takes a line of a `.pub` file, of `known_hosts` or of `ssh-keyscan`, and gives `type base64`."""
    from cryptography.hazmat.primitives.serialization import load_ssh_public_key

    if "PRIVATE KEY" in text:
        raise Invalid("this is a private key, where the host's public key belongs.", _WHERE_FROM)
    words = text.split()
    starts = [index for index, word in enumerate(words[:-1]) if word in HOST_KEY_TYPES]
    if not starts and "ssh-rsa" in words:
        raise Invalid(
            "this is an RSA key. Pulumi would check it with SHA-1, which current SSH servers refuse.",
            _WHERE_FROM,
        )
    if len(starts) != 1:
        raise Invalid("this is not one ed25519 or ECDSA public key.", _WHERE_FROM)
    kind, body = words[starts[0] : starts[0] + 2]
    try:
        if not re.fullmatch(r"[A-Za-z0-9+/]+={0,2}", body):
            raise ValueError
        load_ssh_public_key(f"{kind} {body}".encode())
    except (ValueError, NotImplementedError):
        raise Invalid(f"this {kind} key is cut short or damaged.", _WHERE_FROM) from None
    return f"{kind} {body}"


def without_passphrase(key: SecretStr) -> SecretStr:
    text = "".join(key.get_secret_value().split())
    if _NEEDS_A_PASSPHRASE.search(text):
        raise InvalidSecret(
            "this key has a passphrase, which no run could ask for.",
            "Take it out, and load the key with `ssh-add`. Or store a key that has none.",
        )
    return key


def fingerprint(key: str) -> str:
    """The key's fingerprint, as `ssh-keygen -l` prints it."""
    digest = hashlib.sha256(base64.b64decode(key.split()[1])).digest()
    return f"SHA256:{base64.b64encode(digest).decode().rstrip('=')}"


def pem_bundle(text: str) -> str:
    """Returns only the certificates, with their lines wrapped again, because YAML may have folded them."""
    from cryptography.hazmat.primitives.serialization import Encoding
    from cryptography.x509 import InvalidVersion, load_pem_x509_certificate

    if "PRIVATE KEY" in text:
        raise Invalid("it contains a private key, which every host would get.", "Keep only the certificates.")
    bodies = _CERTIFICATE.findall(text)
    if not bodies or len(bodies) != text.count("-----BEGIN"):
        raise Invalid(
            "this is not a series of whole PEM certificates.",
            "Give the text of the file, not its name: pulumi config set --path THIS.KEY < ca.pem",
        )
    bundle = ""
    for number, body in enumerate(bodies, 1):
        pem = f"-----BEGIN CERTIFICATE-----\n{''.join(body.split())}\n-----END CERTIFICATE-----\n"
        try:
            bundle += load_pem_x509_certificate(pem.encode()).public_bytes(Encoding.PEM).decode()
        except (ValueError, InvalidVersion):
            raise Invalid(f"certificate {number} is cut short or damaged.", "Copy it again.") from None
    return bundle
