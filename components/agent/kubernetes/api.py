"""HTTPS with client certificates, to the API server and to etcd."""

import http.client
import json
import ssl
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from ..core.errors import Refusal
from ..core.host import SECRETS_DIR, Host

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
        try:
            with self._response(method, path, body) as response:
                date = response.getheader("Date")
                time = parsedate_to_datetime(date).timestamp() if date else None
                return Answer(response.status, response.read().decode(errors="replace"), time)
        except (OSError, http.client.HTTPException) as error:
            return Answer(0, str(error))

    def insist(self, method: str, path: str, body: object = None, also: Sequence[int] = ()) -> Answer:
        """Retry a request that is safe to repeat.

        The API is briefly unreachable whenever its address moves.
        """
        answer = self._repeat(lambda: self.ask(method, path, body), (200, *also), timeout=120)
        if answer.status not in (200, *also):
            raise Refusal(
                f"this node cannot use the API ({answer}). Nothing was reset. Check the control plane."
            )
        return answer

    def lines(self, method: str, path: str, body: object = None) -> Iterator[bytes]:
        try:
            with self._response(method, path, body, timeout=120) as response:
                if response.status != 200:
                    raise OSError(f"status {response.status}")
                yield from response
        except (OSError, http.client.HTTPException) as error:
            raise Refusal(f"{self.address}:{self.port} did not answer {path} ({error}).") from None

    def await_status(self, path: str, *wanted: int, timeout: float) -> Answer:
        """Ask until one of these statuses comes or the time is up, and return the last answer."""
        return self._repeat(lambda: self.ask("GET", path), wanted, timeout)

    def _repeat(self, ask: Callable[[], Answer], wanted: Sequence[int], timeout: float) -> Answer:
        answers = []

        def answered() -> bool:
            answers.append(ask())
            return answers[-1].status in wanted

        self.host.wait_for(answered, timeout, pause=0.5)
        return answers[-1]

    @contextmanager
    def _response(
        self, method: str, path: str, body: object, timeout: float = 10
    ) -> Iterator[http.client.HTTPResponse]:
        # A status has a list of conditions with several writers, and only a strategic patch merges a list.
        patch = "strategic-merge-patch+json" if path.endswith("/status") else "merge-patch+json"
        headers = {"Content-Type": f"application/{patch if method == 'PATCH' else 'json'}"}
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(self.host.path(self.authority))
        if self.certificate:
            certificate, key = map(self.host.path, self.certificate)
            context.load_cert_chain(certificate, key)
        connection = http.client.HTTPSConnection(self.address, self.port, timeout=timeout, context=context)
        with closing(connection):
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            yield connection.getresponse()


def as_kubelet(host: Host, address: str = API_NAME) -> Endpoint:
    return Endpoint(host, address, API_PORT, f"{SECRETS_DIR}/ca.crt", (_KUBELET_CERTIFICATE,) * 2)


def as_guest(host: Host, address: str = API_NAME, token: str | None = None) -> Endpoint:
    return Endpoint(host, address, API_PORT, f"{SECRETS_DIR}/ca.crt", token=token)


def kubectl(host: Host, *arguments: str, stdin: str = "") -> str:
    """Run kubectl as the cluster's administrator. Only a control plane has those credentials."""
    access = ("--kubeconfig=/etc/kubernetes/admin.conf", "--namespace=kube-system")
    return host.run("kubectl", *access, *arguments, stdin=stdin)


def readiness(resource: Mapping[str, Any]) -> str:
    """A Node's or a Pod's Ready condition. A node that has gone silent is `Unknown`."""
    conditions = resource.get("status", {}).get("conditions", [])
    return next((str(item["status"]) for item in conditions if item["type"] == "Ready"), "Unknown")
