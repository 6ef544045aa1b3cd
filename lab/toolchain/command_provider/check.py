"""Check a resource's inputs, fill in defaults and mark what is always secret."""

from collections.abc import Iterator
from typing import Any

from .job import Failure
from .values import ASSET, Properties, is_object, is_unknown, reveal, secret, signature, unwrap

LOCAL_COMMAND = "command:local:Command"
REMOTE_COMMAND = "command:remote:Command"
COPY = "command:remote:CopyToRemote"

DEFAULTS = {"user": "root", "port": 22.0, "dialErrorLimit": 10.0, "perDialTimeout": 15.0}
CREDENTIALS = ("password", "privateKey", "privateKeyPassword")
REQUIRED = ("connection", "host", "source", "remotePath")

# A shape is a type, [the shape of each item], or {key: shape} where "*" stands for any key.
_ENDPOINT: Properties = {
    **dict.fromkeys(("host", "user", "agentSocketPath", "hostKey", *CREDENTIALS), str),
    **dict.fromkeys(("port", "dialErrorLimit", "perDialTimeout"), float),
}
_CONNECTION = {**_ENDPOINT, "proxy": _ENDPOINT}
_COMMAND: Properties = {
    **dict.fromkeys(("create", "update", "delete", "stdin", "logging"), str),
    "triggers": list,
    "environment": {"*": str},
    "addPreviousOutputInEnv": bool,
}
SHAPES: dict[str, Properties] = {
    LOCAL_COMMAND: {**_COMMAND, "dir": str, "interpreter": [str]},
    REMOTE_COMMAND: {**_COMMAND, "connection": _CONNECTION},
    COPY: {"connection": _CONNECTION, "triggers": list, "source": dict, "remotePath": str},
}


def problems(kind: str, inputs: Properties) -> list[tuple[str, str]]:
    """Each faulty property with its reason. A reason never holds the value, which may be a key."""
    if kind not in SHAPES:
        raise Failure(f"the lab's stand-in for the command provider does not serve {kind}")
    plain = reveal(inputs)
    found = list(_misfits("", plain, SHAPES[kind]))
    source = plain.get("source")
    if isinstance(source, dict) and (signature(source) != ASSET or source.get("uri")):
        found.append(("source", "the lab's stand-in copies only a file asset or a text asset"))
    return found


def completed(inputs: Properties) -> Properties:
    if "connection" not in inputs:
        return inputs
    return {**inputs, "connection": secret(_completed_endpoint(inputs["connection"]))}


def _completed_endpoint(value: Any) -> Any:
    if not is_object(unwrap(value)):
        return value
    endpoint = {**DEFAULTS, **unwrap(value)}
    endpoint.update({key: secret(endpoint[key]) for key in CREDENTIALS if key in endpoint})
    if "proxy" in endpoint:
        endpoint["proxy"] = _completed_endpoint(endpoint["proxy"])
    return endpoint


def _misfits(path: str, value: Any, shape: Any) -> Iterator[tuple[str, str]]:
    if is_unknown(value):
        return
    expected: Any = shape if isinstance(shape, type) else type(shape)
    if not isinstance(value, expected):
        yield path, f"must be a {expected.__name__}, not a {type(value).__name__}"
    elif isinstance(shape, list):
        for index, item in enumerate(value):
            yield from _misfits(f"{path}[{index}]", item, shape[0])
    elif isinstance(shape, dict):
        for key in {**shape, **value}:
            child = f"{path}.{key}" if path else key
            if key not in value:
                if key in REQUIRED:
                    yield child, f"missing required field '{key}'"
            elif inner := shape.get(key, shape.get("*")):
                yield from _misfits(child, value[key], inner)
            else:
                yield child, "the lab's stand-in for the command provider does not serve this input"
