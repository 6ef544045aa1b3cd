"""The provider's gRPC side. The engine starts it with its own address, and reads our port from stdout."""

import asyncio
import os
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import grpc
from google.protobuf.empty_pb2 import Empty
from google.protobuf.struct_pb2 import Struct
from pulumi.runtime.proto import engine_pb2, engine_pb2_grpc, plugin_pb2, provider_pb2, provider_pb2_grpc

from . import check, lifecycle, local
from .diff import detailed_diff, top_level
from .job import Failure, Job
from .values import Properties, without_nulls

VERSION = "1.2.1"
GRPC_OPTIONS = [("grpc.max_receive_message_length", 400 << 20), ("grpc.enable_http_proxy", 0)]
SEVERITIES = {"status": engine_pb2.INFO, "warning": engine_pb2.WARNING, "error": engine_pb2.ERROR}


class Provider(provider_pb2_grpc.ResourceProviderServicer):
    def __init__(self, engine: Any) -> None:
        self._engine = engine
        self._jobs: list[Job] = []
        self._is_cancelled = False

    async def GetPluginInfo(self, request: Any, context: Any) -> Any:
        return plugin_pb2.PluginInfo(version=VERSION)

    async def CheckConfig(self, request: Any, context: Any) -> Any:
        return provider_pb2.CheckResponse(inputs=request.news)

    async def DiffConfig(self, request: Any, context: Any) -> Any:
        return provider_pb2.DiffResponse(changes=provider_pb2.DiffResponse.DIFF_NONE)

    async def Configure(self, request: Any, context: Any) -> Any:
        return provider_pb2.ConfigureResponse(acceptSecrets=True, supportsPreview=True)

    async def Check(self, request: Any, context: Any) -> Any:
        inputs = _decode(request.news)
        async with self._job(request, context):
            problems = check.problems(request.type, inputs)
        failures = [provider_pb2.CheckFailure(property=path, reason=reason) for path, reason in problems]
        return provider_pb2.CheckResponse(inputs=_encode(check.completed(inputs)), failures=failures)

    async def Diff(self, request: Any, context: Any) -> Any:
        changes = detailed_diff(_decode(request.old_inputs), _decode(request.news))
        answer = provider_pb2.DiffResponse
        return answer(
            changes=answer.DIFF_SOME if changes else answer.DIFF_NONE,
            diffs=sorted({top_level(path) for path in changes}),
            replaces=[path for path, kind in changes.items() if kind.endswith("REPLACE")],
            detailedDiff={
                path: provider_pb2.PropertyDiff(kind=provider_pb2.PropertyDiff.Kind.Value(kind))
                for path, kind in changes.items()
            },
            hasDetailedDiff=True,
        )

    async def Create(self, request: Any, context: Any) -> Any:
        async with self._job(request, context) as job:
            state = await lifecycle.create(job, request.type, _decode(request.properties), request.preview)
        identifier = lifecycle.new_id(request.type, request.name, request.preview)
        return provider_pb2.CreateResponse(id=identifier, properties=_encode(state))

    async def Read(self, request: Any, context: Any) -> Any:
        return provider_pb2.ReadResponse(id=request.id, properties=request.properties, inputs=request.inputs)

    async def Update(self, request: Any, context: Any) -> Any:
        olds, news = _decode(request.olds), _decode(request.news)
        async with self._job(request, context) as job:
            state = await lifecycle.update(job, request.type, olds, news, request.preview)
        return provider_pb2.UpdateResponse(properties=_encode(state))

    async def Delete(self, request: Any, context: Any) -> Any:
        async with self._job(request, context) as job:
            await lifecycle.delete(job, request.type, _decode(request.properties))
        return Empty()

    async def Invoke(self, request: Any, context: Any) -> Any:
        if request.tok != "command:local:run":
            refusal = f"the lab's stand-in for the command provider does not serve {request.tok}"
            await context.abort(grpc.StatusCode.UNKNOWN, refusal)
        arguments = _decode(request.args)
        async with self._job(request, context) as job:
            result = await local.run(job, arguments["command"], arguments)
        return provider_pb2.InvokeResponse(**{"return": _encode({**arguments, **result})})

    async def Cancel(self, request: Any, context: Any) -> Any:
        self._is_cancelled = True
        for job in self._jobs:
            job.stop("context canceled")
        return Empty()

    @asynccontextmanager
    async def _job(self, request: Any, context: Any) -> AsyncIterator[Job]:
        messages: asyncio.Queue[tuple[str, str] | None] = asyncio.Queue()
        job = Job(log=lambda level, text: messages.put_nowait((level, text)))
        forwarding = asyncio.create_task(self._forward(getattr(request, "urn", ""), messages))
        if timeout := getattr(request, "timeout", 0):
            asyncio.get_running_loop().call_later(timeout, job.stop, "context deadline exceeded")
        self._jobs.append(job)
        if self._is_cancelled:  # As upstream, a cancel also holds for all later calls.
            job.stop("context canceled")
        try:
            try:
                yield job
            finally:
                self._jobs.remove(job)
                messages.put_nowait(None)
                await forwarding
        except Failure as failure:
            await context.abort(grpc.StatusCode.UNKNOWN, str(failure))

    async def _forward(self, urn: str, messages: asyncio.Queue[tuple[str, str] | None]) -> None:
        while message := await messages.get():
            level, text = message
            entry = engine_pb2.LogRequest(
                severity=SEVERITIES[level], message=text, urn=urn, ephemeral=level == "status"
            )
            with suppress(grpc.RpcError):
                await self._engine.Log(entry)


class _Unimplemented(grpc.aio.ServerInterceptor):  # type: ignore[misc]
    """The generated defaults raise, which would print a traceback for each optional call of the engine."""

    async def intercept_service(self, continuation: Any, details: Any) -> Any:
        return await continuation(details) if details.method.rpartition("/")[2] in vars(Provider) else None


def _decode(struct: Struct) -> Properties:
    properties: Properties = without_nulls(_plain(struct))
    return {key: value for key, value in properties.items() if not key.startswith("__")}


def _plain(value: Any) -> Any:
    """Unlike protobuf's own conversion, this keeps every number a float."""
    if isinstance(value, Struct):
        return {key: _plain(item) for key, item in value.items()}
    return value if value is None or isinstance(value, str | float | bool) else list(map(_plain, value))


def _encode(properties: Properties) -> Struct:
    struct = Struct()
    struct.update(properties)
    return struct


async def _serve(engine_address: str) -> None:
    engine = engine_pb2_grpc.EngineStub(grpc.aio.insecure_channel(engine_address, GRPC_OPTIONS))
    server = grpc.aio.server(options=GRPC_OPTIONS, interceptors=[_Unimplemented()])
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(Provider(engine), server)
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, os._exit, 0)
    parent = os.getppid()
    print(port, flush=True)
    # An engine that is killed cannot end its plugins.
    while os.getppid() == parent:
        await asyncio.sleep(1)
    os._exit(1)


def main() -> None:
    asyncio.run(_serve(sys.argv[-1]))
