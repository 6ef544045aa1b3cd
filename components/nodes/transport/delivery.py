"""Puts the agent on a host, and runs one of its actions there, with no Pulumi resource for either."""

import asyncio
import json
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

import asyncssh

from ...agent.contract.requests import Action, RequestT
from ...config.model.inventory import Login
from . import agent_archive
from .ssh import NoAnswer, NotAdmitted, connect, explaining_failures, output_of, start_sftp

ResultT = TypeVar("ResultT")

# As often as the command provider tries. A stock sshd drops some of the handshakes above ten at once.
_ATTEMPTS, _ATTEMPTS_BY_BASTION = 11, 21
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5


async def reach(login: Login) -> None:
    """Logs in, and does nothing there."""

    async def log_in() -> None:
        async with connect(login):
            pass

    await _patiently(login, log_in)


async def deliver(login: Login, action: Action[RequestT], request: RequestT) -> str:
    return await _patiently(login, partial(deliver_once, login, action, request))


async def _patiently(login: Login, attempt: Callable[[], Awaitable[ResultT]]) -> ResultT:
    """A new host may answer before cloud-init has given it the user's key."""
    pause = _FIRST_PAUSE
    for _ in range((_ATTEMPTS_BY_BASTION if login.bastion else _ATTEMPTS) - 1):
        with suppress(NoAnswer, NotAdmitted):
            return await attempt()
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, _LONGEST_PAUSE)
    return await attempt()


async def deliver_once(login: Login, action: Action[RequestT], request: RequestT) -> str:
    async with connect(login) as connection:
        with explaining_failures(login.host, cut=NoAnswer):
            async with await start_sftp(connection, login.host) as sftp:
                await _upload(sftp)
            command = f"python3 {agent_archive.name_on_hosts()} {action}"
            result = await connection.run(command, input=json.dumps(request))
    if result.exit_status in (None, -1):
        raise NoAnswer(f"SSH to {login.host} was cut")
    return output_of(result, login.host)


async def _upload(sftp: asyncssh.SFTPClient) -> None:
    """An earlier command may be running from the archive, so it is never written in place."""
    name, archive = agent_archive.name_on_hosts(), agent_archive.archive()
    if await _is_uploaded(sftp):
        return
    # The agent removes a draft that a cut connection left, along with its older versions.
    draft = f"{name.removesuffix('.pyz')}-{secrets.token_hex(4)}.pyz"
    try:
        async with sftp.open(draft, "wb") as file:
            await file.write(archive)
        await sftp.posix_rename(draft, name)
    except asyncssh.SFTPError:
        with suppress(asyncssh.SFTPError):
            await sftp.remove(draft)
        # Hosts may share a home folder. An agent that removed this draft runs from a finished upload.
        if not await _is_uploaded(sftp):
            raise


async def _is_uploaded(sftp: asyncssh.SFTPClient) -> bool:
    with suppress(asyncssh.SFTPNoSuchFile):
        return (await sftp.stat(agent_archive.name_on_hosts())).size == len(agent_archive.archive())
    return False
