"""SSH from this machine, by the same rules as the command provider's."""

import asyncio
import errno
import json
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from typing import Any
from zipfile import ZIP_DEFLATED

import asyncssh

from ...agent.contract.requests import Action, RequestT
from ...config.model.inventory import Login
from ...config.model.keys import HOST_KEY_TYPES, HOW_TO_CHECK, fingerprint
from . import agent_archive

CONNECT_SECONDS = 15
_NO_WAY = {
    errno.EHOSTUNREACH: "nothing answers at that address. Check it, and that the host is on",
    errno.ENETUNREACH: "this machine has no route to that address. Check it, and the VPN or `ssh.bastion`",
    errno.ECONNREFUSED: "the host refuses that port. Check `ssh.port`, and that sshd runs",
}
_NOISY_SHELL = (
    "The SSH user's shell prints something at each login, which breaks the copying of files. Put "
    "`case $- in *i*) ;; *) return ;; esac` at the top of its ~/.bashrc."
)
_FULL_HOME = (
    "The SSH user's home folder is full or cannot be written. Make room there (`df -h ~`), and run again."
)


class Unreachable(Exception):
    """The SSH connection or login failed."""


class NoAnswer(Unreachable):
    """The host may be off, or still booting."""


class NotAdmitted(Unreachable):
    """The host accepted none of the user's keys."""


class UnknownKey(Unreachable):
    def __init__(self, login: Login) -> None:
        super().__init__(
            f"no host key is known for {login.host}:{login.port}, so it was not contacted. "
            "Run `gpucluster trust`"
        )


class WrongKey(Unreachable):
    def __init__(self, login: Login, found: str) -> None:
        super().__init__(
            f"{login.host}:{login.port} showed the host key {found} ({fingerprint(found)}), and must show "
            f"{fingerprint(login.host_key or found)}. Nothing was sent to it. {HOW_TO_CHECK} "
            "Then run `gpucluster trust --replace NAME`, or set its `hostKey`"
        )


class AgentRefused(Exception):
    """The agent ran, and its message says what is wrong."""


class _Witness(asyncssh.SSHClient):
    """asyncssh asks its client only about a key that is not the expected one."""

    refused: str | None = None

    def validate_host_public_key(self, host: str, addr: str, port: int, key: asyncssh.SSHKey) -> bool:
        self.refused = key_text(key)
        return False


def key_text(key: asyncssh.SSHKey) -> str:
    return " ".join(key.export_public_key().decode().split()[:2])


@asynccontextmanager
async def connect(login: Login) -> AsyncIterator[asyncssh.SSHClientConnection]:
    """Logs in only to a host that shows the login's key."""
    if not login.host_key:
        raise UnknownKey(login)
    async with AsyncExitStack() as stack:
        options: dict[str, Any] = {}
        if login.bastion:
            options["tunnel"] = await stack.enter_async_context(connect(login.bastion))
        witness = _Witness()
        try:
            if login.private_key:
                options["client_keys"] = [asyncssh.import_private_key(login.private_key.get_secret_value())]
                # ssh-agent's keys would come first, and use up sshd's six tries.
                options["agent_path"] = None
            connection = await asyncssh.connect(
                login.host,
                login.port,
                username=login.user,
                known_hosts=([asyncssh.import_public_key(login.host_key)], [], []),
                server_host_key_algs=_key_types(login),
                client_factory=lambda: witness,
                config=None,
                connect_timeout=CONNECT_SECONDS,
                keepalive_interval=15,
                **options,
            )
        except (OSError, asyncio.TimeoutError, asyncssh.Error, asyncssh.KeyImportError) as error:
            if witness.refused:
                raise WrongKey(login, witness.refused) from None
            raise _failure(f"{login.user}@{login.host}:{login.port}", error) from None
        yield await stack.enter_async_context(connection)


async def read_key(login: Login) -> str:
    """The key that the host shows. Only its bastion is logged in to."""
    async with AsyncExitStack() as stack:
        tunnel = await stack.enter_async_context(connect(login.bastion)) if login.bastion else None
        return await read_key_over(tunnel, login)


async def read_key_over(tunnel: asyncssh.SSHClientConnection | None, login: Login) -> str:
    reading = asyncssh.get_server_host_key(
        login.host, login.port, tunnel=tunnel, server_host_key_algs=_key_types(login), config=None
    )
    try:
        key = await asyncio.wait_for(reading, CONNECT_SECONDS)
    except (OSError, asyncio.TimeoutError, asyncssh.Error) as error:
        raise _failure(f"{login.host}:{login.port}", error) from None
    assert key, "only Kerberos works without a host key, and it is not offered"
    if key.get_algorithm() not in HOST_KEY_TYPES:
        raise Unreachable(
            f"{login.host}:{login.port} has no ed25519 or ECDSA host key. "
            "Run `ssh-keygen -A` there, and restart sshd"
        )
    return key_text(key)


def _key_types(login: Login) -> list[str]:
    """The expected key type comes first. A host without a key of that type shows another key that it has.

    RSA is never accepted. It is offered last, as sshd would otherwise hang up without giving a reason.
    """
    expected = (login.host_key or "").partition(" ")[0]
    return [*sorted(HOST_KEY_TYPES, key=lambda kind: kind != expected), "rsa-sha2-512"]


def _failure(target: str, error: Exception) -> Unreachable:
    failed = f"SSH to {target} failed"
    if isinstance(error, asyncssh.PermissionDenied):
        return NotAdmitted(
            f"{failed}: no key was accepted. Load one with `ssh-add`, or store it as `ssh.privateKey`"
        )
    if isinstance(error, asyncssh.KeyImportError):
        return Unreachable(f"{failed}: `ssh.privateKey` is not a private key without a passphrase")
    return NoAnswer(f"{failed}: {in_words(error)}")


def in_words(error: Exception) -> str:
    known = _NO_WAY.get(getattr(error, "errno", None) or 0)
    return known or str(error) or f"no answer within {CONNECT_SECONDS} s"


async def run_agent(login: Login, action: Action[RequestT], request: RequestT) -> str:
    async with connect(login) as connection:
        return await run_agent_over(connection, login.host, action, request)


async def run_agent_over(
    connection: asyncssh.SSHClientConnection, host: str, action: Action[RequestT], request: RequestT
) -> str:
    """Run one action of this release's agent, and leave no copy of it behind."""
    upload = f".gpucluster-once-{secrets.token_hex(6)}.pyz"
    with explaining_failures(host):
        async with await start_sftp(connection, host) as sftp:
            try:
                async with sftp.open(upload, "wb") as file:
                    await file.write(agent_archive.archive(ZIP_DEFLATED))
                result = await connection.run(f"python3 {upload} {action}", input=json.dumps(request))
            finally:
                with suppress(asyncssh.SFTPNoSuchFile):
                    await sftp.remove(upload)
    return output_of(result, host)


@contextmanager
def explaining_failures(host: str, cut: type[Unreachable] = Unreachable) -> Iterator[None]:
    """For an upload and a command. A lost connection raises `cut`."""
    try:
        yield
    except (asyncssh.SFTPFailure, asyncssh.SFTPPermissionDenied):
        raise AgentRefused(f"the agent could not be copied to {host}. {_FULL_HOME}") from None
    except (OSError, asyncssh.Error) as error:
        raise cut(f"SSH to {host} failed midway: {error}") from None


def output_of(result: asyncssh.SSHCompletedProcess, host: str) -> str:
    if result.exit_status != 0:
        raise AgentRefused(str(result.stderr).strip() or f"the agent on {host} ended without a word")
    return str(result.stdout)


async def start_sftp(connection: asyncssh.SSHClientConnection, host: str) -> asyncssh.SFTPClient:
    """SFTP mistakes the output of a login script for the start of a huge packet."""
    try:
        return await asyncio.wait_for(connection.start_sftp_client(), CONNECT_SECONDS)
    except (asyncio.TimeoutError, asyncssh.Error) as error:
        if noise := await _login_output(connection, host):
            raise AgentRefused(f"{host} printed {noise[:60]!r} at the login. {_NOISY_SHELL}") from None
        if isinstance(error, asyncio.TimeoutError):
            raise NoAnswer(f"SFTP on {host} did not start within {CONNECT_SECONDS} s") from None
        raise AgentRefused(f"{host} offers no SFTP. Turn on `Subsystem sftp` in its sshd_config.") from None


async def _login_output(connection: asyncssh.SSHClientConnection, host: str) -> bytes | str | None:
    try:
        return (await asyncio.wait_for(connection.run("true", encoding=None), CONNECT_SECONDS)).stdout
    except asyncio.TimeoutError:
        raise NoAnswer(
            f"{host} accepts the login, but runs no command within {CONNECT_SECONDS} s. "
            "A login script may be waiting for a mount."
        ) from None
