"""HTTPS with client certificates, to the API server and to etcd."""

import http.client
import json
import ssl
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from .host import SECRETS_DIR, Host

API_NAME = "api.gpucluster.internal"
API_PORT = 6443
PKI = "/etc/kubernetes/pki"
_KUBELET_CERTIFICATE = "/var/lib/kubelet/pki/kubelet-client-current.pem"


@dataclass(frozen=True)
class Answer:
    """Status 0 means that nothing answered; `text` then says why."""

    status: int
    text: str
    time: float | None = None

    def json(self) -> Any:
        return json.loads(self.text)

    def __str__(self) -> str:
        return f"status {self.status}: {self.text[:300].strip()}" if self.status else self.text


@dataclass(frozen=True)
class Endpoint:
    host: Host
    address: str
    port: int
    authority: str
    certificate: tuple[str, str] | None = None
    token: str | None = None

    def ask(self, method: str, path: str, body: object = None) -> Answer:
        headers = {
            "Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json"
        }
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        try:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.load_verify_locations(self.host.path(self.authority))
            if self.certificate:
                certificate, key = map(self.host.path, self.certificate)
                context.load_cert_chain(certificate, key)
            connection = http.client.HTTPSConnection(self.address, self.port, timeout=10, context=context)
            try:
                connection.request(method, path, None if body is None else json.dumps(body), headers)
                response = connection.getresponse()
                date = response.getheader("Date")
                time = parsedate_to_datetime(date).timestamp() if date else None
                return Answer(response.status, response.read().decode(errors="replace"), time)
            finally:
                connection.close()
        except (OSError, http.client.HTTPException) as error:
            return Answer(0, str(error))

    def await_status(self, path: str, *wanted: int, timeout: float) -> Answer:
        """Ask until one of these statuses comes or the time is up, and return the last answer."""
        answers = []

        def answered() -> bool:
            answers.append(self.ask("GET", path))
            return answers[-1].status in wanted

        self.host.wait_for(answered, timeout, pause=0.5)
        return answers[-1]


def as_kubelet(host: Host, address: str = API_NAME) -> Endpoint:
    return Endpoint(host, address, API_PORT, f"{SECRETS_DIR}/ca.crt", (_KUBELET_CERTIFICATE,) * 2)


def as_guest(host: Host, address: str = API_NAME, token: str | None = None) -> Endpoint:
    return Endpoint(host, address, API_PORT, f"{SECRETS_DIR}/ca.crt", token=token)
