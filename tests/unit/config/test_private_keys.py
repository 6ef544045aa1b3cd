import pytest
from cryptography.hazmat.primitives import serialization as formats
from cryptography.hazmat.primitives.asymmetric import ec
from pydantic import SecretStr

from components.config.loading.load import InvalidStack, load_settings

POOLS = {"all": {"nodes": {"cp-1": "192.0.2.11"}}}
KINDS = [formats.PrivateFormat.PKCS8, formats.PrivateFormat.TraditionalOpenSSL]
# How OpenSSH begins a key that it has encrypted with aes256-ctr.
OF_OPENSSH = "-----BEGIN OPENSSH PRIVATE KEY-----\nb3BlbnNzaC1rZXktdjEAAAAACmFlczI1Ni1jdHIAAAAGYmNyeXB0\n"


def key(kind, protection):
    made = ec.generate_private_key(ec.SECP256R1())
    return made.private_bytes(formats.Encoding.PEM, kind, protection).decode()


def load(text):
    return load_settings({"pools": POOLS, "ssh": {"privateKey": SecretStr(text)}})


@pytest.mark.parametrize("kind", [*KINDS, formats.PrivateFormat.OpenSSH])
def test_a_key_without_a_passphrase_is_taken(kind):
    text = key(kind, formats.NoEncryption())

    assert load(text).stack.ssh.private_key.get_secret_value() == text


@pytest.mark.parametrize("kind", [*KINDS, None])
def test_a_key_with_a_passphrase_is_refused_and_not_shown(kind):
    text = key(kind, formats.BestAvailableEncryption(b"x")) if kind else OF_OPENSSH

    with pytest.raises(InvalidStack, match=r"(?s)ssh\.privateKey.*has a passphrase") as refusal:
        load(text)

    assert text.splitlines()[1] not in str(refusal.value)
