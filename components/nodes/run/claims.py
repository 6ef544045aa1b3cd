"""Brings the agent and its secrets to a host, in a hook before the host's `claim` command.

As resources, the two would be a third of the state, which the engine writes and encrypts after each step.
"""

import pulumi

from ...agent.contract import requests
from ...agent.contract.requests import SecretsRequest
from ...config.model.inventory import Login
from ..transport import retry
from ..transport.key_watch import KeyWatch


class Claims:
    def __init__(self, keys: KeyWatch) -> None:
        self._keys = keys
        self._expected: dict[str, tuple[Login, pulumi.Output[SecretsRequest]]] = {}

    def expect(self, command: str, login: Login, request: pulumi.Output[SecretsRequest]) -> None:
        self._expected[command] = login, request

    async def make(self, args: pulumi.ResourceHookArgs) -> None:
        # Slow to import, and a preview never gets here.
        from ..transport.delivery import deliver
        from ..transport.ssh import AgentRefused, NoAnswer, Unreachable

        login, pending = self._expected[args.name]
        request = await pending.future()
        assert request, "the command's input is derived from it"
        try:
            output = await deliver(login, requests.SECRETS, request)
        except (Unreachable, AgentRefused) as error:
            advice = retry.NO_ANSWER if isinstance(error, NoAnswer) else retry.hint(str(error)) or ""
            cause = str(error).removeprefix(f"{request['node']}: ").removesuffix(".")
            raise pulumi.RunError(f"{request['node']}: {cause}. {advice}".strip()) from None
        self._keys.note_as_seen(args.name)
        for line in output.splitlines():
            pulumi.log.info(f"{request['node']}: {line}")
