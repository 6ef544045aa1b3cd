"""A device plugin that registers one resource with the real kubelet (API v1beta1)."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

import grpc

from . import wire

SOCKETS = Path("/var/lib/kubelet/device-plugins")


class AllocationError(Exception):
    pass


@dataclass
class Grant:
    """What one container gets."""

    environment: dict[str, str] = field(default_factory=dict)
    device_nodes: list[str] = field(default_factory=list)
    cdi_devices: list[str] = field(default_factory=list)

    def encode(self) -> bytes:
        fields = [wire.field(1, wire.message(*pair)) for pair in self.environment.items()]
        fields += [wire.field(3, wire.message(path, path, "rw")) for path in self.device_nodes]
        return b"".join(fields + [wire.field(5, wire.message(name)) for name in self.cdi_devices])


@dataclass
class Plugin:
    resource: str
    devices: list[str]
    allocate: Callable[[list[str]], Grant]
    healthy: Callable[[str], bool] = lambda _: True
    sockets: Path = SOCKETS
    _stopped: threading.Event = field(default_factory=threading.Event)

    def start(self) -> None:
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _serve(self) -> None:
        # The name is random so that two owners of one resource both register, as real ones would.
        socket = self.sockets / f"simulated-{os.urandom(4).hex()}.sock"
        while not self._stopped.is_set():
            server = grpc.server(ThreadPoolExecutor(4), handlers=[self._handlers()])
            server.add_insecure_port(f"unix://{socket}")
            server.start()
            try:
                with grpc.insecure_channel(f"unix://{self.sockets}/kubelet.sock") as channel:
                    request = wire.message("v1beta1", socket.name, self.resource)
                    channel.unary_unary("/v1beta1.Registration/Register")(request, timeout=10)
                print(f"simulated plugin: offering {len(self.devices)} of {self.resource}")
                # A kubelet that starts removes every plugin's socket.
                while socket.exists() and not self._stopped.wait(1):
                    pass
            except grpc.RpcError as error:
                print(f"simulated plugin: cannot register {self.resource}: {error.details()}")
                self._stopped.wait(1)
            server.stop(0).wait()

    def _handlers(self) -> Any:
        methods = {
            "GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(lambda *_: b""),
            "ListAndWatch": grpc.unary_stream_rpc_method_handler(self._list),
            "Allocate": grpc.unary_unary_rpc_method_handler(self._allocate),
        }
        return grpc.method_handlers_generic_handler("v1beta1.DevicePlugin", methods)

    def _list(self, _request: bytes, context: Any) -> Iterator[bytes]:
        sent = None
        while context.is_active():
            states = [(name, "Healthy" if self.healthy(name) else "Unhealthy") for name in self.devices]
            if states != sent:
                sent = states
                yield b"".join(wire.field(1, wire.message(*state)) for state in states)
            if self._stopped.wait(2):
                return

    def _allocate(self, request: bytes, context: Any) -> bytes:
        containers = [[name.decode() for name in wire.repeated(one, 1)] for one in wire.repeated(request, 1)]
        try:
            return b"".join(wire.field(1, self.allocate(names).encode()) for names in containers)
        except AllocationError as error:
            context.abort(grpc.StatusCode.UNKNOWN, str(error))
            raise


def serve(plugins: list[Plugin]) -> NoReturn:
    if not plugins:
        print("simulated plugin: no devices found, waiting indefinitely")
    for plugin in plugins:
        plugin.start()
    while True:
        time.sleep(3600)
