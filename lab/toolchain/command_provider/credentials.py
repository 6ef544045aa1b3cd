"""Turn a `connection` into asyncssh options that behave like Go's client: no ssh_config, no ~/.ssh."""

import os
import socket
from typing import Any

import asyncssh

from .job import Failure, go_reason
from .values import Properties


def client_options(endpoint: Properties) -> dict[str, Any]:
    options: dict[str, Any] = {
        "username": endpoint["user"],
        "password": endpoint.get("password"),
        "config": None,
        "known_hosts": None,
        "client_keys": None,
        "agent_path": None,
        "gss_host": None,
        "x509_trusted_certs": None,
        "compression_algs": ["none"],
        "login_timeout": 0,
        "preferred_auth": ["password", "keyboard-interactive", "publickey"],
    }
    if "hostKey" in endpoint:
        try:
            host_key = asyncssh.import_public_key(endpoint["hostKey"].strip())
        except ValueError:
            raise Failure("failed to parse host key: ssh: no key found") from None
        # By the key's type name, so an RSA key asks for SHA-1 signatures, as upstream does.
        options.update(known_hosts=([host_key], [], []), server_host_key_algs=[host_key.get_algorithm()])
    if "privateKey" in endpoint:
        options["client_keys"] = [_private_key(endpoint["privateKey"], endpoint.get("privateKeyPassword"))]
        options["preferred_auth"] = ["publickey", "password", "keyboard-interactive"]
    if agent := agent_socket(endpoint):
        _require_agent(agent)
    return options


def agent_socket(endpoint: Properties) -> str | None:
    path: str | None = endpoint.get("agentSocketPath", os.environ.get("SSH_AUTH_SOCK"))
    return path


def _private_key(text: str, password: str | None) -> asyncssh.SSHKey:
    try:
        key = asyncssh.import_private_key(text)
    except ValueError as error:
        if "passphrase" not in str(error).lower():
            raise Failure("ssh: no key found") from None
    else:
        if password is not None:
            raise Failure("ssh: key is not password protected")
        return key
    if password is None:
        raise Failure("ssh: this private key is passphrase protected")
    try:
        return asyncssh.import_private_key(text, password)
    except ValueError as error:
        if "bcrypt" in str(error):
            raise Failure(f"the lab's stand-in cannot read this key: {error}") from None
        raise Failure("x509: decryption password incorrect") from None


def _require_agent(path: str) -> None:
    """A dead agent fails the command even when a key is given."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(path)
        except BlockingIOError:
            return
        except OSError as error:
            raise Failure(f"dial unix {path}: connect: {go_reason(error.strerror)}") from None
