"""Open an SSH connection, directly or through a bastion, with the real provider's retries."""

import asyncio
import itertools
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from typing import Any, TypeVar

import asyncssh
from asyncssh import SSHClientConnection

from .credentials import agent_socket, client_options
from .job import Failure, Job, go_quote, go_reason
from .values import Properties

T = TypeVar("T")

FIRST_PAUSE, PAUSE_GROWTH, LONGEST_PAUSE = 0.1, 1.5, 5.0
# Go's defaults. They are what ends a command whose host restarted without closing the connection.
KEEPALIVE = {"TCP_KEEPIDLE": 15, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 9}
REJECTIONS = {1: "administratively prohibited", 2: "connect failed", 3: "unknown channel type"}


@asynccontextmanager
async def connect(job: Job, target: Properties) -> AsyncIterator[SSHClientConnection]:
    options = client_options(target)
    async with AsyncExitStack() as stack:
        if "proxy" not in target:
            connection = await _retry(job, "Dial", target, lambda: _dial(target, options))
        else:
            proxy = target["proxy"]
            try:
                proxy_options = client_options(proxy)
                bastion = await _retry(job, "Dial proxy", proxy, lambda: _dial(proxy, proxy_options))
                stack.callback(bastion.close)
                connection = await _dial_through(job, bastion, target, options)
            except Failure as failure:
                raise Failure(f"proxy: {failure}") from None
        stack.callback(connection.close)
        yield connection


async def _retry(job: Job, title: str, endpoint: Properties, attempt: Callable[[], Awaitable[T]]) -> T:
    limit = int(endpoint["dialErrorLimit"])
    pause = FIRST_PAUSE
    for failed_before in itertools.count():
        try:
            return await attempt()
        except Failure as failure:
            if 0 <= limit <= failed_before:
                raise Failure(f"after {failed_before} failed attempts: {failure}") from None
        job.log("status", f"{title} {failed_before + 1}/{'inf' if limit == -1 else limit} failed: retrying")
        await job.pause(pause)
        pause = min(pause * PAUSE_GROWTH, LONGEST_PAUSE)
    raise AssertionError("the count is endless")


async def _dial(endpoint: Properties, options: dict[str, Any]) -> SSHClientConnection:
    host, port = endpoint["host"], int(endpoint["port"])
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    try:
        connected = await asyncio.wait_for(_open_socket(host, port), endpoint["perDialTimeout"] or None)
    except asyncio.TimeoutError:
        raise Failure(f"dial tcp {address}: i/o timeout") from None
    except socket.gaierror:
        raise Failure(f"dial tcp: lookup {host}: no such host") from None
    except OSError as error:
        raise Failure(f"dial tcp {address}: connect: {go_reason(os.strerror(error.errno or 0))}") from None
    return await _handshake(endpoint, {**options, "sock": connected})


async def _open_socket(host: str, port: int) -> socket.socket:
    """Connect to the first address of the host that answers."""
    loop = asyncio.get_running_loop()
    errors = []
    for family, kind, _, _, address in await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM):
        with ExitStack() as unless_connected:
            candidate = unless_connected.enter_context(socket.socket(family, kind))
            candidate.setblocking(False)
            candidate.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for name, value in KEEPALIVE.items():
                if hasattr(socket, name):
                    candidate.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
            try:
                await loop.sock_connect(candidate, address)
            except OSError as error:
                errors.append(error)
                continue
            unless_connected.pop_all()
            return candidate
    raise errors[0]


async def _dial_through(
    job: Job, bastion: SSHClientConnection, target: Properties, options: dict[str, Any]
) -> SSHClientConnection:
    async def open_channel() -> SSHClientConnection | Failure:
        try:
            return await _handshake(target, {**options, "tunnel": bastion})
        except Failure as failure:
            return failure
        except asyncssh.ChannelOpenError as error:
            reason = REJECTIONS.get(error.code, "resource shortage")
            raise Failure(f"ssh: rejected: {reason} ({go_quote(error.reason)})") from None

    outcome = await _retry(job, "Dial from proxy", target, open_channel)
    if not isinstance(outcome, Failure):
        return outcome
    # Upstream repeats a failed handshake on the same, now closed, channel. That hides the first cause.
    failures = itertools.chain([outcome], itertools.repeat(Failure("ssh: handshake failed: EOF")))

    async def repeat_handshake() -> SSHClientConnection:
        raise next(failures)

    return await _retry(job, "Dial", target, repeat_handshake)


async def _handshake(endpoint: Properties, options: dict[str, Any]) -> SSHClientConnection:
    async with AsyncExitStack() as stack:
        # Go tries each method once, so a given key shuts out the agent's.
        if not options["client_keys"] and (path := agent_socket(endpoint)):
            agent = await stack.enter_async_context(asyncssh.SSHAgentClient(path))
            with suppress(ValueError):
                options = {**options, "client_keys": await agent.get_keys() or None}
        try:
            return await asyncssh.connect(endpoint["host"], int(endpoint["port"]), **options)
        except asyncssh.ChannelOpenError:
            raise
        except (asyncssh.Error, OSError) as error:
            raise Failure(f"ssh: handshake failed: {_handshake_reason(error, options)}") from None


def _handshake_reason(error: Exception, options: dict[str, Any]) -> str:
    if isinstance(error, asyncssh.HostKeyNotVerifiable):
        return "ssh: host key mismatch"
    if isinstance(error, asyncssh.PermissionDenied):
        given = {"none": True, "publickey": options["client_keys"], "password": options["password"]}
        methods = " ".join(method for method, value in given.items() if value)
        return f"ssh: unable to authenticate, attempted methods [{methods}], no supported methods remain"
    if isinstance(error, asyncssh.KeyExchangeFailed):
        return f"ssh: no common algorithm for {'host key' if 'host key' in error.reason else 'key exchange'}"
    return "read: connection reset by peer" if isinstance(error, ConnectionResetError) else "EOF"
