import hashlib
import json
import os
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    """Answers from `server.pages`. As a proxy it is asked for whole URLs, and answers the same way."""

    def do_GET(self):
        self.server.asked.append(self.path)
        self.server.logins += self.headers.get_all("Authorization", [])
        page = self.server.pages.get(self.path, (404, {}, b""))
        page = page(self.headers) if callable(page) else page
        status, headers, body = page if isinstance(page, tuple) else (200, {}, page)
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def offer(self, name, version, archive, base=""):
        entry = {"version": version, "urls": [f"{name}.tgz"], "digest": hashlib.sha256(archive).hexdigest()}
        self.pages[f"{base}/{name}/index.yaml"] = json.dumps({"entries": {name: [entry]}}).encode()
        self.pages[f"{base}/{name}/{name}.tgz"] = archive


@pytest.fixture
def serve(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    servers = []

    def start(tls=None):
        server = Server(("127.0.0.1", 0), Handler)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.pages, server.asked, server.host = {}, [], f"127.0.0.1:{server.server_port}"
        server.logins = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def tls(serve):
    """A server's settings. Its certificate is the file `crt`."""
    options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out crt -subj /CN=site"
    names = "subjectAltName=IP:127.0.0.1,DNS:localhost"
    subprocess.run(["openssl", "req", *options.split(), "-addext", names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("crt", "key")
    return context
