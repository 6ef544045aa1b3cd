"""Threads for the program's own calls to the API server and to hosts.

Each thread of Pulumi's default pool waits for one resource, and in a large stack all of them are waiting. A
hook that needed such a thread would deadlock with the resources that wait for the hook.
"""

import asyncio
import contextvars
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")

# An sshd with default settings, as on a bastion, starts to drop connections above ten concurrent handshakes.
_THREADS = ThreadPoolExecutor(8)


async def in_own_thread(work: Callable[..., T], *arguments: Any) -> T:
    context = contextvars.copy_context()  # The context contains the connection to the Pulumi engine.
    return await asyncio.get_running_loop().run_in_executor(_THREADS, lambda: context.run(work, *arguments))


async def in_own_loop(work: Coroutine[Any, Any, T]) -> T:
    """For SSH. asyncssh needs a thread of its loop's default pool for each connection that it opens."""
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, _own_loop()))


@cache
def _own_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
