"""`gpucluster tunnel`: the way to the API for kubectl and `pulumi refresh`, from behind a bastion."""

import asyncio
import contextlib
import json
import socket
from functools import partial

import typer

from ..config.load import InvalidStack, load_program_config
from ..config.stack import Stack
from .stacks import BAD_INPUT, FINDING, FileArgument, JsonOption, StackOption, ask_pulumi, stop


def tunnel(file: FileArgument = None, stack: StackOption = None, as_json: JsonOption = False) -> None:
    """Serve `kubernetes.proxyUrl` through SSH to a control plane, until interrupted."""
    # Imported here, as `validate` must start quickly.
    from ..nodes.ssh import Unreachable
    from ..nodes.tunnel import Tunnel, local_address

    settings = _settings(ask_pulumi(file, stack, "config", "--json", "--show-secrets"))
    proxy_url = settings.kubernetes.proxy_url
    address = local_address(proxy_url)
    if address is None:
        stop("Set `kubernetes.proxyUrl` to socks5://127.0.0.1:1080, and run `pulumi up`.", BAD_INPUT)
    try:
        listener = socket.create_server(address)
    except OSError as error:
        stop(f"Port {address[1]} cannot be opened ({error.strerror}). Is a tunnel already running?", FINDING)

    async def serve() -> None:
        logins = [node.login for node in settings.control_planes if not node.parked]
        way = Tunnel(logins, settings.api_address, partial(typer.echo, err=True))
        await way.connection()
        typer.echo(
            json.dumps({"proxyUrl": proxy_url}) if as_json else f"{proxy_url} is open. Ctrl-C closes it."
        )
        await way.serve(listener)

    try:
        with contextlib.suppress(KeyboardInterrupt):
            asyncio.run(serve())
    except Unreachable as error:
        stop(f"No control plane can be reached: {error}.", FINDING)


def _settings(listing: str) -> Stack:
    entries = json.loads(listing)
    values = {key: entry.get("value", "") for key, entry in entries.items()}
    project = next((key.partition(":")[0] for key in values if key.lower().endswith(":pools")), "gpucluster")
    try:
        return load_program_config(
            values, [key for key in values if entries[key]["secret"]], project, None
        ).stack
    except InvalidStack as invalid:
        stop(str(invalid), BAD_INPUT)
