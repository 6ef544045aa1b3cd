"""Threads for the program's own calls to the API and to hosts.

Pulumi's default threads each wait for one resource. In a large stack all of them do, and a hook that needed
one would wait for ever for the very resources that wait for the hook.
"""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

# A stock sshd, as on a bastion, starts to drop handshakes above ten.
_THREADS = ThreadPoolExecutor(8)


async def in_own_thread(work: Callable[..., T], *arguments: Any) -> T:
    context = contextvars.copy_context()  # It holds the connection to the engine.
    return await asyncio.get_running_loop().run_in_executor(_THREADS, lambda: context.run(work, *arguments))
