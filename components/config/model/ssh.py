"""How hosts are reached."""

from typing import Annotated

from pydantic import AfterValidator, SecretStr

from .base import Section
from .keys import without_passphrase
from .types import Host, HostKey, Port, UserName

PrivateKey = Annotated[SecretStr, AfterValidator(without_passphrase)]


class Bastion(Section):
    host: Host
    """Name or address of the jump host."""
    port: Port = 22
    """The jump host's SSH port."""
    user: UserName | None = None
    """The account on the jump host. Default: the same user as on the nodes."""
    private_key: PrivateKey | None = None
    """The private key for the jump host, as a secret. Default: the same key as for the nodes."""
    host_key: HostKey | None = None
    """The jump host's ed25519 or ECDSA host key, in the format of `authorized_keys`. Default: the key that
    `gpucluster trust` pinned."""
    trust_first_contact: bool = False
    """For a jump host that your own program creates: trust the host key that it shows at the first
    connection, and require that key from then on."""


class Ssh(Section):
    """A node's SSH settings override its pool's, and a pool's override the top-level ones."""

    user: UserName | None = None
    """An account that is root or has sudo without a password. Default: root."""
    port: Port | None = None
    """The SSH port. Default: 22."""
    private_key: PrivateKey | None = None
    """A private key without a passphrase, as a secret. Default: the SSH agent."""
    bastion: Bastion | None = None
    """A jump host."""
    trust_first_contact: bool | None = None
    """For servers that your own program creates: trust the host key that each server shows at the first
    connection, and require that key from then on."""


class NodeSsh(Ssh):
    host: Host | None = None
    """The name or address to use for SSH, if SSH uses a different network than the cluster."""
