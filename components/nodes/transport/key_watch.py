"""Reports which SSH host key a host showed, when that key is not the expected one.

The command provider refuses a wrong key by itself. But it first tries again for up to a minute, does not
say what it found, and behind a bastion reports only `EOF`.
"""

import asyncio

from ...config.model.inventory import Login
from ...kube.threads import in_own_loop

_PATIENCE_SECONDS = 5
# The provider's own handshakes count too towards the ten that a stock sshd takes at once.
_AT_ONCE, _AT_ONCE_BY_BASTION = 32, 4


class KeyWatch:
    def __init__(self) -> None:
        self._logins: dict[str, Login] = {}
        self._looked_at: set[str] = set()
        self._direct, self._by_bastion = asyncio.Semaphore(_AT_ONCE), asyncio.Semaphore(_AT_ONCE_BY_BASTION)

    def expect(self, host: str, login: Login) -> None:
        """For the commands that are named `<host>-<action>`."""
        self._logins[host] = login

    def login_of(self, command: str) -> Login | None:
        return self._logins.get(command.rpartition("-")[0])

    async def before(self, command: str) -> str | None:
        """Check the key before a host's first command, so that a run that changes nothing uses no SSH."""
        if command.rpartition("-")[0] in self._looked_at:
            return None
        self.note_as_seen(command)
        return await self.mismatch(command)

    def note_as_seen(self, command: str) -> None:
        self._looked_at.add(command.rpartition("-")[0])

    async def mismatch(self, command: str) -> str | None:
        """Every other failure is left to the provider, which knows when to try again."""
        if not (login := self.login_of(command)):
            return None
        from .ssh import Unreachable, WrongKey, read_key  # Slow to import, and a preview never gets here.

        async with self._by_bastion if login.bastion else self._direct:
            try:
                found = await asyncio.wait_for(in_own_loop(read_key(login)), _PATIENCE_SECONDS)
            except WrongKey as of_the_bastion:
                return f"{of_the_bastion}."
            except (Unreachable, asyncio.TimeoutError):
                return None
        return None if found == login.host_key else f"{WrongKey(login, found)}."
