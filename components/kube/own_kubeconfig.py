"""Connects with a kubeconfig that a person has, such as a team's."""

import json
import subprocess
from pathlib import Path
from typing import Any

import yaml

from .client import ApiClient

_LARGEST_FILE = 1 << 20


class BadKubeconfig(Exception):
    """The message says what is wrong with the file."""


def connect(path: Path) -> tuple[ApiClient, str | None]:
    """A client for the current context, and that context's namespace."""
    try:
        with path.open("rb") as file:
            document = yaml.safe_load(file.read(_LARGEST_FILE))
        context = _entry(document, "context", document["current-context"])
        cluster, user = (_entry(document, kind, context[kind]) for kind in ("cluster", "user"))
        if plugin := user.get("exec"):
            user = {"token": _token_from([plugin["command"], *(plugin.get("args") or ())])}
        chosen = json.dumps({"clusters": [{"cluster": cluster}], "users": [{"user": user}]})
        return ApiClient(chosen, patience=15), context.get("namespace")
    except OSError as error:
        raise BadKubeconfig(f"{error.strerror or error}.") from None
    except (yaml.YAMLError, KeyError, TypeError, ValueError, AttributeError):
        raise BadKubeconfig("its current context is not one that `gpucluster kubeconfig` wrote.") from None


def _entry(document: Any, kind: str, name: str) -> Any:
    return {entry["name"]: entry[kind] for entry in document[f"{kind}s"]}[name]


def _token_from(command: list[str]) -> str:
    """The plugin may open a browser, and says on stderr what it needs."""
    result = subprocess.run(command, stdout=subprocess.PIPE)
    if result.returncode:
        raise BadKubeconfig("its login failed.")
    return str(json.loads(result.stdout)["status"]["token"])
