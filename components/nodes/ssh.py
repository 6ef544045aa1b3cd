"""SSH from this machine, by the same rules as the command provider's."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import asyncssh

from ..config.inventory import Login
from . import bundle

CONNECT_SECONDS = 15


class Unreachable(Exception):
    """The host did not let us in."""


class AgentRefused(Exception):
    """The agent ran, and its words say what is wrong."""


@asynccontextmanager
async def connect(login: Login) -> AsyncIterator[asyncssh.SSHClientConnection]:
    async with AsyncExitStack() as stack:
        options: dict[str, Any] = {}
        if login.bastion:
            options["tunnel"] = await stack.enter_async_context(connect(login.bastion))
        try:
            if login.private_key:
                options["client_keys"] = [asyncssh.import_private_key(login.private_key.get_secret_value())]
                options["agent_path"] = None  # Its keys would come first, and use up sshd's six tries.
            connection = await asyncssh.connect(
                login.host,
                login.port,
                username=login.user,
                known_hosts=([asyncssh.import_public_key(login.host_key)], [], [])
                if login.host_key
                else None,
                config=None,
                connect_timeout=CONNECT_SECONDS,
                keepalive_interval=15,
                **options,
            )
        except (OSError, asyncio.TimeoutError, asyncssh.Error, asyncssh.KeyImportError) as error:
            raise Unreachable(
                f"SSH to {login.user}@{login.host}:{login.port} failed: {_explain(error)}"
            ) from None
        yield await stack.enter_async_context(connection)


def _explain(error: Exception) -> str:
    if isinstance(error, asyncssh.PermissionDenied):
        return "no key was accepted. Load one with `ssh-add`, or store it as `ssh.privateKey`"
    if isinstance(error, asyncssh.HostKeyNotVerifiable):
        return "the host's key is not the `hostKey` in the stack file"
    if isinstance(error, asyncssh.KeyImportError):
        return "`ssh.privateKey` is not a private key without a passphrase"
    return str(error) or f"no answer within {CONNECT_SECONDS} s"


async def run_agent(login: Login, action: str, request: Mapping[str, Any]) -> str:
    async with connect(login) as connection:
        return await run_agent_over(connection, login.host, action, request)


async def run_agent_over(
    connection: asyncssh.SSHClientConnection, host: str, action: str, request: Mapping[str, Any]
) -> str:
    """Run one action of this release's agent, and leave no copy of it behind."""
    upload = f".gpucluster-once-{secrets.token_hex(6)}.pyz"
    try:
        async with connection.start_sftp_client() as sftp:
            async with sftp.open(upload, "wb") as file:
                await file.write(bundle.archive())
            try:
                result = await connection.run(f"python3 {upload} {action}", input=json.dumps(request))
            finally:
                await sftp.remove(upload)
    except (OSError, asyncssh.Error) as error:
        raise Unreachable(f"SSH to {host} failed midway: {error}") from None
    if result.exit_status != 0:
        raise AgentRefused(str(result.stderr).strip() or f"the agent on {host} ended without a word")
    return str(result.stdout)
