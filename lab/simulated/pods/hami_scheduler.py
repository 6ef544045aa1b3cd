"""Simulated HAMi webhook, and the extender that the real kube-scheduler beside it calls."""

import base64
import json
import os
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from . import api
from .api import Object, dig
from .hami_rules import (
    ALLOCATED,
    ASSIGNED_NODE,
    BIND_PHASE,
    REGISTER,
    TO_ALLOCATE,
    admit,
    decode,
    encode,
    place,
)

LIVE_PODS = "/api/v1/pods?fieldSelector=status.phase!=Succeeded,status.phase!=Failed"
BINDING = threading.Lock()


def _settings() -> Object:
    return dict(json.loads(os.environ["SETTINGS"]))


def _note(item: Object, key: str) -> str:
    return str(dig(item, "metadata", "annotations", key, default=""))


def webhook(review: Object) -> Object:
    response = {"uid": review["request"]["uid"], "allowed": True}
    try:
        patch = json.dumps(admit(review["request"]["object"], _settings()))
        response |= {"patchType": "JSONPatch", "patch": base64.b64encode(patch.encode()).decode()}
    except ValueError as error:
        response |= {"allowed": False, "status": {"message": f"simulated HAMi: {error}"}}
    return {"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}


def filter_nodes(request: Object) -> Object:
    pod, settings, failed, fitting = request["Pod"], _settings(), {}, []
    others = [other for other in api.items(LIVE_PODS) if other["metadata"]["uid"] != pod["metadata"]["uid"]]
    registered = {node["metadata"]["name"]: _note(node, REGISTER) for node in api.items(api.NODES)}
    for name in request["NodeNames"]:
        if not registered.get(name):
            failed[name] = "node unregistered"
            continue
        cards = json.loads(registered[name])
        here = [_note(other, ALLOCATED) for other in others if _note(other, ASSIGNED_NODE) == name]
        taken = [share for text in here for shares in decode(text) for share in shares]
        if placed := place(pod, cards, taken, settings):
            fitting.append((len(taken) / sum(card["count"] for card in cards), name, encode(placed)))
        else:
            failed[name] = "no card has enough free memory, cores or shares"
    if not fitting:
        return {"NodeNames": [], "FailedNodes": failed}
    policy = _note(pod, "hami.io/node-scheduler-policy") or settings["nodeSchedulerPolicy"]
    _, name, shares = max(fitting) if policy == "binpack" else min(fitting)
    annotations = {ASSIGNED_NODE: name, ALLOCATED: shares, TO_ALLOCATE: shares}
    path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"
    api.patch(path, {"metadata": {"annotations": annotations}})
    return {"NodeNames": [name]}


def bind(request: Object) -> Object:
    """One pod at a time for each node, because the kubelet does not tell a plugin which pod it serves."""
    path = f"/api/v1/namespaces/{request['PodNamespace']}/pods/{request['PodName']}"
    deadline = time.monotonic() + 20
    with BINDING:
        on_node = f"{LIVE_PODS},spec.nodeName={request['Node']}"
        while any(_note(pod, BIND_PHASE) == "allocating" for pod in api.items(on_node)):
            if time.monotonic() > deadline:
                return {"Error": f"node {request['Node']} is locked"}
            time.sleep(0.3)
        api.patch(path, {"metadata": {"annotations": {BIND_PHASE: "allocating"}}})
        target = {"kind": "Node", "name": request["Node"]}
        api.create(f"{path}/binding", {"metadata": {"name": request["PodName"]}, "target": target})
    return {}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        route = {"/webhook": webhook, "/filter": filter_nodes, "/bind": bind}[self.path.partition("?")[0]]
        answer = json.dumps(route(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)


def main() -> None:
    server = ThreadingHTTPServer(("", 9443), Handler)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("/tls/tls.crt", "/tls/tls.key")
    server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    server.serve_forever()
