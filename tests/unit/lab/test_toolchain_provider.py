"""The stand-in provider's pure parts. Its behaviour as a whole is in tests/e2e."""

import ast
import copy
import random

import pytest

from lab.toolchain.command_provider import check
from lab.toolchain.command_provider.diff import detailed_diff
from lab.toolchain.command_provider.job import Failure, Job, Transcript, go_quote
from lab.toolchain.command_provider.values import ASSET, SIGNATURE, UNKNOWN, is_secret, reveal, secret


def asset(digest, path):
    return {SIGNATURE: ASSET, "hash": digest, "path": path}


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ({"triggers": [1.0]}, {"triggers": [True, "x"]}, {"triggers[0]": "UPDATE", "triggers[1]": "ADD"}),
        ({"triggers": [1.0]}, {}, {"triggers": "DELETE_REPLACE"}),
        ({"triggers": [1.0]}, {"triggers": UNKNOWN}, {"triggers": "UPDATE_REPLACE"}),
        ({"stdin": "a"}, {"stdin": secret("a")}, {"stdin": "UPDATE"}),
        ({"source": asset("1", "here")}, {"source": asset("1", "there")}, {}),
    ],
)
def test_diff(old, new, changes):
    assert detailed_diff(old, new) == changes


def random_value(rng, depth):
    match rng.randrange(4) if depth else 0:
        case 0:
            return rng.choice(["a", "b", 2.0, False])
        case 1:
            return [random_value(rng, depth - 1) for _ in range(rng.randrange(3))]
        case 2:
            return secret(random_value(rng, depth - 1))
    return {key: random_value(rng, depth - 1) for key in rng.sample(["x", "y.z"], rng.randrange(3))}


def test_diff_is_empty_only_for_equal_inputs_and_is_symmetric():
    rng = random.Random(1)
    mirrored = {"ADD": "DELETE", "DELETE": "ADD", "UPDATE": "UPDATE"}
    for _ in range(500):
        old, new = ({"input": random_value(rng, 3)} for _ in range(2))
        changes = detailed_diff(old, new)
        assert bool(changes) == (old != new)
        assert detailed_diff(new, old) == {path: mirrored[kind] for path, kind in changes.items()}
        assert not detailed_diff(old, copy.deepcopy(old))


def test_quoting_is_gos_and_reads_back():
    assert go_quote('é "a"\\\n\x1b\x7f\xa0') == r'"é \"a\"\\\n\x1b\x7f\u00a0"'
    rng = random.Random(2)
    for _ in range(300):
        text = "".join(chr(rng.randrange(rng.choice([128, 0xD000]))) for _ in range(8))
        assert ast.literal_eval(go_quote(text)) == text


def test_lines_and_characters_survive_any_chunking():
    lines = []
    transcript = Transcript(Job(log=lambda _, text: lines.append(text)), None)
    for byte in "é\r\n\nend".encode():
        transcript.add("stdout", bytes([byte]))
    assert transcript.finish("x", None) == {"stdout": "é\r\n\nend", "stderr": ""}
    assert lines == ["é", "", "end"]


def test_check_names_every_fault_and_no_value():
    inputs = {"connection": secret({"privateKey": ["hush"], "proxy": UNKNOWN}), "environment": {"A": 1.0}}
    found = check.problems(check.REMOTE_COMMAND, inputs)
    assert {path for path, _ in found} == {"connection.host", "connection.privateKey", "environment.A"}
    assert "hush" not in str(found)


def test_what_is_not_served_is_refused():
    assert check.problems(check.LOCAL_COMMAND, {"assetPaths": ["*"]})
    archive = {"connection": {"host": "h"}, "remotePath": "/x", "source": {SIGNATURE: "archive"}}
    assert [path for path, _ in check.problems(check.COPY, archive)] == ["source"]
    with pytest.raises(Failure, match="does not serve"):
        check.problems("command:remote:CopyFile", {})


def test_connection_and_its_proxy_get_defaults_and_secrecy():
    connection = check.completed({"connection": {"host": "h", "proxy": {"host": "b", "password": "p"}}})
    assert is_secret(connection["connection"])
    assert is_secret(connection["connection"]["value"]["proxy"]["password"])
    assert reveal(connection)["connection"]["proxy"]["port"] == 22
