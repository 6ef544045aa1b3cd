"""A small Kubernetes client for a pod's service account, and a control loop."""

import json
import os
import ssl
import threading
import time
from collections.abc import Callable
from functools import cache
from http.client import HTTPException
from pathlib import Path
from typing import Any, NoReturn
from urllib.error import HTTPError
from urllib.request import HTTPSHandler, OpenerDirector, ProxyHandler, Request, build_opener

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
NODES = "/api/v1/nodes"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

Object = dict[str, Any]


@cache
def _opener() -> OpenerDirector:
    return build_opener(
        ProxyHandler({}), HTTPSHandler(context=ssl.create_default_context(cafile=ACCOUNT / "ca.crt"))
    )


def _open(method: str, path: str, body: Object | None = None, kind: str = "json", timeout: int = 10) -> Any:
    url = f"https://{os.environ['KUBERNETES_SERVICE_HOST']}:{os.environ['KUBERNETES_SERVICE_PORT']}{path}"
    headers = {
        "Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}",
        "Content-Type": f"application/{kind}",
    }
    data = None if body is None else json.dumps(body).encode()
    return _opener().open(Request(url, data, headers, method=method), timeout=timeout)


def _call(method: str, path: str, body: Object | None = None, kind: str = "json", allow: int = 0) -> Object:
    try:
        with _open(method, path, body, kind) as response:
            return dict(json.load(response))
    except HTTPError as error:
        if error.code == allow:
            return {}
        raise OSError(f"{method} {path}: {error.code} {error.read().decode()}") from None


def get(path: str) -> Object:
    """The object, or an empty one if there is none."""
    return _call("GET", path, allow=404)


def items(path: str) -> list[Object]:
    return list(get(path).get("items", []))


def create(collection: str, body: Object) -> None:
    """Create the object unless it exists."""
    _call("POST", collection, body, allow=409)


def apply(collection: str, body: Object) -> Object:
    path = f"{collection}/{body['metadata']['name']}?fieldManager=simulated&force=true"
    return _call("PATCH", path, body, "apply-patch+yaml")


def patch(path: str, body: Object, kind: str = "merge") -> None:
    _call("PATCH", path, body, f"{kind}-patch+json")


def delete(path: str) -> None:
    _call("DELETE", path, allow=404)


def dig(item: Any, *keys: str, default: Any = None) -> Any:
    for key in keys:
        item = (item or {}).get(key)
    return default if item is None else item


def set_metadata(path: str, item: Object, field: str, wanted: dict[str, Any]) -> None:
    """Patch the labels or annotations that differ. None removes one."""
    present = dig(item, "metadata", field, default={})
    if changes := {key: value for key, value in wanted.items() if present.get(key) != value}:
        patch(path, {"metadata": {field: changes}})


def owned_by(owner: Object) -> list[Object]:
    identity = {key: owner["metadata"][key] for key in ("name", "uid")}
    return [{"apiVersion": owner["apiVersion"], "kind": owner["kind"], **identity}]


def own_namespace() -> str:
    return (ACCOUNT / "namespace").read_text()


def only(collection: str, name: str) -> str:
    return f"{collection}?fieldSelector=metadata.name={name}"


def _watch(collection: str, changed: threading.Event) -> None:
    path = f"{collection}{'&' if '?' in collection else '?'}watch=true&timeoutSeconds=50"
    while True:
        try:
            with _open("GET", path, timeout=60) as events:
                for _ in events:
                    changed.set()
        except (OSError, HTTPException):
            time.sleep(2)


def follow(collections: list[str], reconcile: Callable[[], None]) -> NoReturn:
    """Reconcile now, after each change in the collections, and again after a failure."""
    changed = threading.Event()
    for collection in collections:
        threading.Thread(target=_watch, args=(collection, changed), daemon=True).start()
    while True:
        changed.clear()
        try:
            reconcile()
        except (OSError, HTTPException) as error:
            print(f"will try again: {error}")
            changed.set()
            time.sleep(1)
        time.sleep(0.5)
        changed.wait(30)
