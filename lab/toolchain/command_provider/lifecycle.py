"""What create, update and delete do for each kind of resource."""

import secrets

from . import local
from .check import COPY, LOCAL_COMMAND
from .diff import output_is_unknown
from .job import Job
from .values import UNKNOWN, Properties, reveal

UNKNOWN_OUTPUT = {"stdout": UNKNOWN, "stderr": UNKNOWN}


def new_id(kind: str, name: str, preview: bool) -> str:
    if kind == COPY:
        return "" if preview else secrets.token_hex(4)
    return name + secrets.token_hex(4)


async def create(job: Job, kind: str, inputs: Properties, preview: bool) -> Properties:
    if kind == COPY:
        if not preview:
            await _copy(job, inputs)
        return inputs
    if preview:
        return {**inputs, **UNKNOWN_OUTPUT}
    return await _run(job, kind, inputs.get("create"), {**inputs, "stdout": "", "stderr": ""})


async def update(job: Job, kind: str, state: Properties, inputs: Properties, preview: bool) -> Properties:
    if kind == COPY:
        if not preview and _copied(state) != _copied(inputs):
            await _copy(job, inputs)
        return inputs
    carried = {**inputs, **{name: reveal(state.get(name, "")) for name in UNKNOWN_OUTPUT}}
    if preview:
        return {**inputs, **UNKNOWN_OUTPUT} if output_is_unknown(state, inputs) else carried
    return await _run(job, kind, inputs.get("update", inputs.get("create")), carried)


async def delete(job: Job, kind: str, state: Properties) -> None:
    await _run(job, kind, state.get("delete"), state)


def _copied(properties: Properties) -> tuple[str, str]:
    plain = reveal(properties)
    return plain["source"].get("hash"), plain["remotePath"]


async def _run(job: Job, kind: str, command: object, state: Properties) -> Properties:
    if command is None:
        return state
    if kind == LOCAL_COMMAND:
        return {**state, **await local.run(job, reveal(command), reveal(state))}
    # Imported late: loading SSH takes longer than the rest of the start, and a preview never needs it.
    from . import remote

    return {**state, **await remote.run(job, reveal(command), reveal(state))}


async def _copy(job: Job, inputs: Properties) -> None:
    from . import upload

    await upload.copy(job, reveal(inputs))
