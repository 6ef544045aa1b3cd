"""The site's registry and resolver, on loopback."""

import json
import random
import threading
from functools import partial
from http.client import HTTPConnection

import pytest

from lab.build.images import MANIFEST_TYPE, build_image, digest_of
from lab.build.parts import Image
from lab.site.servers import RegistryHandler, WebServer, no_such_name

QUESTION = b"\x03web\x07example\x00\x00\x01\x00\x01"
QUERY = bytes.fromhex("abcd 0100 0001 0000 0000 0001") + QUESTION


@pytest.fixture
def ask(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUCLUSTER_LAB_CACHE", str(tmp_path))
    image = Image(["registry.example/team/tool:v1"], {"/tool": "#!/bin/sh\n"}, ["/tool"], base="scratch")
    server = WebServer(("127.0.0.1", 0), partial(RegistryHandler, {image.references[0]: build_image(image)}))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    connection = HTTPConnection(*server.server_address)

    def request(path, method="GET"):
        connection.request(method, path)
        response = connection.getresponse()
        return response, response.read()

    yield request
    connection.close()
    server.shutdown()
    server.server_close()


def test_an_image_can_be_pulled_as_containerd_does(ask):
    head, body = ask("/v2/team/tool/manifests/v1?ns=registry.example", "HEAD")
    assert (head.status, head.headers["Content-Type"], body) == (200, MANIFEST_TYPE, b"")
    digest = head.headers["Docker-Content-Digest"]
    _, body = ask(f"/v2/team/tool/manifests/{digest}?ns=registry.example")
    assert digest_of(body) == digest
    manifest = json.loads(body)
    for blob in (manifest["config"], *manifest["layers"]):
        _, body = ask(f"/v2/team/tool/blobs/{blob['digest']}?ns=registry.example")
        assert (digest_of(body), len(body)) == (blob["digest"], blob["size"])


@pytest.mark.parametrize(
    "path",
    [
        "/v2/team/tool/manifests/v2?ns=registry.example",
        "/v2/team/tool/manifests/v1?ns=other.example",
        "/v2/tool/manifests/v1?ns=registry.example",
        "/v2/team/tool/blobs/sha256:00?ns=registry.example",
    ],
)
def test_a_wrong_tag_registry_or_name_finds_nothing(ask, path):
    assert ask(path)[0].status == 404


def test_the_registry_takes_no_uploads(ask):
    assert ask("/v2/team/tool/manifests/v1?ns=registry.example", "PUT")[0].status == 501


def test_the_resolver_repeats_the_question_and_denies_the_name():
    options = bytes.fromhex("00 0029 04d0 00000000 0000")
    assert no_such_name(QUERY + options) == bytes.fromhex("abcd 8183 0001 0000 0000 0000") + QUESTION


def test_the_resolver_survives_any_datagram():
    assert [no_such_name(QUERY[:length]) for length in range(len(QUERY))] == [None] * len(QUERY)
    generator = random.Random(1)
    for _ in range(2000):
        query = generator.randbytes(generator.randrange(80))
        answer = no_such_name(query)
        assert answer is None or (answer[:2] == query[:2] and len(answer) <= len(query))
