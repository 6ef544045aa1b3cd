"""etcd's members, through the JSON gateway of this control plane's own."""

from typing import Any

from .api import PKI, Endpoint
from .errors import Refusal
from .host import Host
from .step import Spec


def remove_member(host: Host, request: Spec) -> None:
    """etcd itself refuses a removal that would cost it its quorum."""
    client = (f"{PKI}/etcd/healthcheck-client.crt", f"{PKI}/etcd/healthcheck-client.key")
    etcd = Endpoint(host, "127.0.0.1", 2379, f"{PKI}/etcd/ca.crt", client)

    def call(method: str, body: object) -> Any:
        answer = etcd.ask("POST", f"/v3/cluster/member/{method}", body)
        if answer.status != 200:
            raise Refusal(f"etcd did not let the member {request['member']} go ({answer}).")
        return answer.json()

    for member in call("list", {})["members"]:
        if member.get("name") == request["member"]:
            call("remove", {"ID": member["ID"]})
