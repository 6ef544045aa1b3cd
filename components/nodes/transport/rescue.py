"""What the program does on a host by itself, after one of the provider's commands has failed there."""

import asyncio
import time
from contextlib import suppress

import asyncssh

from ...config.model.inventory import Login
from .ssh import CONNECT_SECONDS, Unreachable, connect

_PAUSE = 2


async def await_reboot(login: Login, seconds: float) -> None:
    """Wait here, as the provider would warn at each attempt to connect. The agent verifies the reboot."""
    deadline, before = time.monotonic() + seconds, await _boot_id(login)
    while time.monotonic() < deadline:
        await asyncio.sleep(_PAUSE)
        if await _boot_id(login) not in (None, before):
            return


async def _boot_id(login: Login) -> str | None:
    return (await _output_of(login, "cat /proc/sys/kernel/random/boot_id")).strip()[-36:] or None


async def _output_of(login: Login, command: str) -> str:
    with suppress(Unreachable, OSError, asyncssh.Error, asyncio.TimeoutError):
        async with connect(login) as connection:
            return str((await connection.run(command, check=True, timeout=CONNECT_SECONDS)).stdout)
    return ""
