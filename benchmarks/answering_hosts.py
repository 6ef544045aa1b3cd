"""One SSH server for a whole fleet. It takes uploads, runs nothing, and answers as the agent would."""

import asyncio
import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import asyncssh

from components.agent.contract import requests
from components.agent.contract.health import HEALTHY, NodeHealth
from components.agent.kubernetes.join_token import TO_JOIN
from components.kube.client import ApiClient
from components.nodes.identity.pki import Identity
from components.nodes.transport.ssh import key_text

from . import objects


class _AdmitsAll(asyncssh.SSHServer):
    def begin_auth(self, username: str) -> bool:
        return False


class _KeepsNothing(asyncssh.SFTPServer):
    def open(self, path: bytes, pflags: int, attrs: asyncssh.SFTPAttrs) -> object:
        return super().open(b"/dev/null", asyncssh.FXF_WRITE, asyncssh.SFTPAttrs())

    def posix_rename(self, oldpath: bytes, newpath: bytes) -> None:
        pass

    def remove(self, path: bytes) -> None:
        pass


class _Agents:
    def __init__(self, identity: Identity, api: ApiClient) -> None:
        self._identity, self._api = identity, api
        self._members: set[str] = set()

    async def serve(self, process: asyncssh.SSHServerProcess[str]) -> None:
        action, request = str(process.command).split()[2], json.loads(await process.stdin.read())
        process.stdout.write(f"{await asyncio.to_thread(self._answer, action, request)}\n")
        process.exit(0)

    def _answer(self, action: str, request: Any) -> str:
        name = request["node"] if isinstance(request["node"], str) else request["node"]["name"]
        if action == requests.MEMBER and name not in self._members:
            labels = request["firstLabels"] | request["plainLabels"] | request["modeLabels"]
            self._api.post("/api/v1/nodes", objects.node(name, request["node"]["address"], labels))
            self._members.add(name)
        answers: dict[str, object] = {
            requests.IDENTITY: self._identity.files,
            requests.JOIN_TOKEN: True,
            requests.VITALS: {"driver": "580.95.05", "cardFaults": [], "health": _health(name)},
            requests.HEALTH: _health(name),
        }
        if action in answers:
            return json.dumps(answers[action])
        return f"done at {time.time():.3f}" + ("" if name in self._members else f", {TO_JOIN}")


def _health(node: str) -> NodeHealth:
    return {
        "stage": HEALTHY,
        "since": 0,
        "watched": True,
        "nextStep": "",
        "history": [],
        "devices": [
            {
                "device": f"0000:{card + 1:02x}:00.0",
                "model": "NVIDIA L40S",
                "serial": f"{node}-{card}",
                "uuid": f"GPU-{node}-{card}",
                "faults": [],
                "harmless": {},
            }
            for card in range(objects.CARDS)
        ],
    }


@contextmanager
def answering_hosts(identity: Identity, api: ApiClient) -> Iterator[str]:
    """Listens on every address, so it needs a network of its own. Gives the key that all hosts show."""
    key, loop = asyncssh.generate_private_key("ssh-ed25519"), asyncio.new_event_loop()

    async def listen() -> asyncssh.SSHAcceptor:
        return await asyncssh.create_server(
            _AdmitsAll,
            server_host_keys=[key],
            sftp_factory=_KeepsNothing,
            process_factory=_Agents(identity, api).serve,
        )

    server, thread = loop.run_until_complete(listen()), threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield key_text(key)
    finally:
        loop.call_soon_threadsafe(server.close)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
