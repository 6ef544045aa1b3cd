"""The stack's outputs, and the class with which other stacks read them.

Other stacks depend on the fields, so a field is never renamed or removed.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal

import pulumi
import pulumi_kubernetes as k8s
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from .kube.kubeconfig import Api, browser_login

SCHEMA_VERSION = 1


class _Output(BaseModel):
    # An older reader ignores the fields that a later release adds.
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, frozen=True, extra="ignore")


class NodeInfo(_Output):
    address: str
    pool: str
    role: str
    parked: bool
    resources: dict[str, int]
    """The devices that the node offers, by the resource name that a pod or a VM requests."""


class PoolInfo(_Output):
    role: str
    nodes: list[str]
    node_selector: dict[str, str]
    gpu_mode: str | None = None
    gpu_device: str | None = None
    gpu_cards: int = 0
    gpu_resource: str | None = None
    """The resource name that a pod or a VM requests to get one of the pool's GPUs."""
    runtime_class: str | None = None
    pod_labels: dict[str, str] = {}
    tolerations: list[dict[str, str]] = []
    resources: dict[str, int]
    """The sum over the pool's nodes."""


class StorageClassInfo(_Output):
    access_mode: str
    default: bool
    snapshot_class: str | None = None


class IngressInfo(_Output):
    classes: list[str]
    expose: str
    http_port: int
    """With `node-port`, a port on every node. Otherwise a port on the address of the Service `traefik`."""
    https_port: int


class NetworkInfo(_Output):
    namespaces: list[str]
    nodes: list[str]
    range: str | None = None


class QueueInfo(_Output):
    local_queues: dict[str, str]
    """Kueue's LocalQueue for the team's Jobs, by pool. A Job goes there without naming it."""
    borrow: dict[str, int] | None = None
    """Absent if the team may borrow whatever is idle."""
    priorities: list[str]
    """The values for a Job's label `kueue.x-k8s.io/priority-class`."""


class TeamInfo(_Output):
    gpu_quota: dict[str, int] | None = None
    priority_classes: dict[str, str] = {}
    """The priority class for each pool. A pod must name the class to use the team's quota in that pool."""
    queue: QueueInfo | None = None
    registry_secret: str | None = None
    image_pull_secret: str | None = None
    bootstrap_config_map: str | None = None


class LoginInfo(_Output):
    issuer_url: str
    client_id: str
    scopes: list[str]
    ca_bundle: str | None = None


class ClusterOutputs(_Output):
    schema_version: Literal[1] = 1
    name: str
    endpoint: str
    kubernetes_version: str
    nodes: dict[str, NodeInfo]
    pools: dict[str, PoolInfo]
    gpu_resources: dict[str, int]
    """Summed over the cluster."""
    storage_classes: dict[str, StorageClassInfo]
    namespaces: list[str]
    ingress: IngressInfo | None = None
    secondary_networks: dict[str, NetworkInfo] = {}
    teams: dict[str, TeamInfo] = {}
    login: LoginInfo | None = None
    proxy_url: str | None = None
    prometheus_url: str | None = None

    def api(self, authority: str) -> Api:
        return Api(self.name, self.endpoint, authority, self.proxy_url)

    def login_kubeconfig(self, authority: str, namespace: str | None = None, token: str | None = None) -> str:
        """A kubeconfig with the given token.

        Without a token, it has no credential and uses the OIDC login.
        """
        if token:
            return self.api(authority).kubeconfig("login", {"token": token.strip()}, namespace)
        if not (login := self.login):
            raise pulumi.RunError(f"The cluster {self.name} has no `kubernetes.oidc`. Give a token.")
        plugin = browser_login(login.issuer_url, login.client_id, login.scopes, login.ca_bundle)
        return self.api(authority).kubeconfig("login", plugin, namespace)


class ClusterReference:
    """Reads a cluster's outputs from another stack.

    If an output cannot be read, the program ends with a message that gives the reason.
    """

    def __init__(self, stack: str, opts: pulumi.ResourceOptions | None = None) -> None:
        self._stack = stack
        self._reference = pulumi.StackReference(stack, opts=opts)
        # Read the outputs one by one, because Pulumi treats the map of all outputs as a secret.
        names = [field.alias for field in ClusterOutputs.model_fields.values() if field.alias]
        plain = pulumi.Output.all(**{name: self._reference.get_output(name) for name in names})
        self.outputs: pulumi.Output[ClusterOutputs] = plain.apply(self._typed)

    @cached_property
    def kubeconfig(self) -> pulumi.Output[str]:
        """The admin kubeconfig. Reading it needs the passphrase or key of the cluster's stack."""
        return self._secret("kubeconfig", self.outputs)

    @cached_property
    def provider(self) -> k8s.Provider:
        """A Kubernetes provider with the admin's rights."""
        return self._provider("admin", self.kubeconfig)

    def team_provider(self, namespace: str) -> k8s.Provider:
        """A provider with the team's kubeconfig. It needs the passphrase or key of the cluster's stack."""
        kubeconfig = self._secret(namespace_output(namespace), self._with_team(namespace))
        return self._provider(f"team-{namespace}", kubeconfig)

    def login_provider(self, namespace: str, token: pulumi.Input[str] | None = None) -> k8s.Provider:
        """A provider that needs no secret output. It uses `token`, or else the company login (OIDC)."""
        secret = pulumi.Output.secret(token) if token else None
        authority = self._reference.get_output("certificateAuthority")
        kubeconfig = pulumi.Output.all(self._with_team(namespace), authority, secret).apply(
            lambda known: known[0].login_kubeconfig(known[1], namespace, known[2])
        )
        return self._provider(f"login-{namespace}", kubeconfig)

    def _provider(self, role: str, kubeconfig: pulumi.Output[Any]) -> k8s.Provider:
        # Without the identifier, a new address or token would replace every object that the provider made.
        return k8s.Provider(f"{self._stack}/{role}", kubeconfig=kubeconfig, cluster_identifier=self._stack)

    def _typed(self, found: Mapping[str, Any]) -> ClusterOutputs:
        version = found["schemaVersion"]
        if not isinstance(version, int | float):
            raise pulumi.RunError(
                f"{self._stack} has no outputs of a cluster. Check its name, and run `pulumi up` there."
            )
        if version != SCHEMA_VERSION:
            older = "this program" if version > SCHEMA_VERSION else "that stack, and run `pulumi up` there"
            raise pulumi.RunError(
                f"The outputs of {self._stack} are of version {version:g}, and this program reads version "
                f"{SCHEMA_VERSION}. Upgrade gpucluster in {older}."
            )
        try:
            given = {key: value for key, value in found.items() if value is not None}
            return ClusterOutputs.model_validate(given | {"schemaVersion": SCHEMA_VERSION})
        except ValidationError as error:
            places = ", ".join(".".join(map(str, item["loc"])) for item in error.errors()[:5])
            raise pulumi.RunError(
                f"The outputs of {self._stack} are incomplete ({places}). Run `pulumi up` there."
            ) from None

    def _with_team(self, namespace: str) -> pulumi.Output[ClusterOutputs]:
        def check(outputs: ClusterOutputs) -> ClusterOutputs:
            if namespace not in outputs.namespaces:
                known = ", ".join(outputs.namespaces) or "none"
                raise pulumi.RunError(f"{self._stack} has no namespace {namespace}. It has: {known}.")
            return outputs

        return self.outputs.apply(check)

    def _secret(self, name: str, checked: pulumi.Output[ClusterOutputs]) -> pulumi.Output[str]:
        def check(text: object) -> str:
            # Pulumi gives an empty object for a secret that it cannot decrypt.
            if not text or not isinstance(text, str):
                raise pulumi.RunError(
                    f"The secret output {name} of {self._stack} cannot be read. Run with that stack's "
                    "passphrase or key, or use `login_provider`, which needs neither."
                )
            return text

        return pulumi.Output.all(checked, self._reference.get_output(name)).apply(lambda both: check(both[1]))


def namespace_output(namespace: str) -> str:
    return f"kubeconfig-{namespace}"
