"""The site's servers, on threads of the lab's process: files, a registry mirror and a resolver."""

import json
import re
import socketserver
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from ..build.images import MANIFEST_TYPE, BuiltImage, digest_of
from . import network

FILES_URL = f"http://{network.SITE_ADDRESS}"
REGISTRY_PORT = 5000
REGISTRY_URL = f"{FILES_URL}:{REGISTRY_PORT}"
DNS_HEADER_BYTES = 12


@contextmanager
def serving(folder: Path, images: Mapping[str, BuiltImage]) -> Iterator[None]:
    def listen() -> list[socketserver.BaseServer]:
        return [
            WebServer((network.SITE_ADDRESS, 80), partial(FileHandler, directory=str(folder))),
            WebServer((network.SITE_ADDRESS, REGISTRY_PORT), partial(RegistryHandler, images)),
            socketserver.UDPServer((network.SITE_ADDRESS, 53), NoSuchNameHandler),
        ]

    servers = network.inside(network.SITE, listen)
    for server in servers:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
    try:
        yield
    finally:
        for server in servers:
            server.shutdown()
            server.server_close()


class WebServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def handle_error(self, request: Any, client_address: Any) -> None:
        # Hosts are killed in the middle of downloads.
        if not isinstance(sys.exc_info()[1], ConnectionError | TimeoutError):
            super().handle_error(request, client_address)


class FileHandler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def copyfile(self, source: Any, outputfile: Any) -> None:
        self.connection.sendfile(source)

    def log_message(self, format: str, *args: Any) -> None:
        pass


class RegistryHandler(BaseHTTPRequestHandler):
    """The pull half of the OCI distribution API. containerd names the mirrored registry in `?ns=`."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, images: Mapping[str, BuiltImage], *arguments: Any) -> None:
        self.images = images
        super().__init__(*arguments)

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if url.path.rstrip("/") == "/v2":
            return self._reply(HTTPStatus.OK, b"{}", {"Content-Type": "application/json"})
        if match := re.fullmatch(r"/v2/(.+)/(manifests|blobs)/([^/]+)", url.path):
            name, kind, wanted = match.groups()
            repository = "/".join([*parse_qs(url.query).get("ns", []), name])
            for reference, image in list(self.images.items()):
                known, _, tag = reference.rpartition(":")
                if known != repository:
                    continue
                if kind == "blobs" and wanted in image.blobs:
                    return self._reply(HTTPStatus.OK, image.blobs[wanted], {"Docker-Content-Digest": wanted})
                if kind == "manifests" and wanted in (tag, digest := digest_of(image.manifest)):
                    headers = {"Content-Type": MANIFEST_TYPE, "Docker-Content-Digest": digest}
                    return self._reply(HTTPStatus.OK, image.manifest, headers)
        errors = {"errors": [{"code": "NAME_UNKNOWN", "message": f"the lab's registry has no {self.path}"}]}
        return self._reply(
            HTTPStatus.NOT_FOUND, json.dumps(errors).encode(), {"Content-Type": "application/json"}
        )

    do_HEAD = do_GET

    def _reply(self, status: HTTPStatus, body: bytes | Path, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(body.stat().st_size if isinstance(body, Path) else len(body)))
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "HEAD":
            return
        if isinstance(body, Path):
            with body.open("rb") as file:
                self.connection.sendfile(file)
        else:
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


class NoSuchNameHandler(socketserver.BaseRequestHandler):
    """Denies every name at once, so that no look-up waits, and CoreDNS has somewhere to forward to."""

    def handle(self) -> None:
        query, connection = self.request
        if answer := no_such_name(query):
            with suppress(OSError):  # The site has no route to a pod whose address is not masqueraded.
                connection.sendto(answer, self.client_address)


def no_such_name(query: bytes) -> bytes | None:
    """The NXDOMAIN answer to a DNS query, or None if it holds no whole question."""
    end = DNS_HEADER_BYTES
    while end < len(query) and query[end]:
        end += query[end] + 1
    end += 5  # The name's closing zero, then type and class.
    if end > len(query):
        return None
    flags_and_counts = bytes.fromhex("8183 0001 0000 0000 0000")
    return query[:2] + flags_and_counts + query[DNS_HEADER_BYTES:end]
