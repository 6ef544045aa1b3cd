"""The stack's plain outputs. Other stacks read them, so a field is never renamed or removed."""

from typing import Literal

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class _Output(BaseModel):
    # A reader ignores what a later release adds.
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, frozen=True, extra="ignore")


class NodeInfo(_Output):
    address: str
    pool: str
    role: str
    parked: bool
    resources: dict[str, int]
    """The devices that it offers, by the name that a pod or a VM asks for."""


class PoolInfo(_Output):
    role: str
    nodes: list[str]
    node_selector: dict[str, str]
    gpu_mode: str | None = None
    gpu_device: str | None = None
    gpu_cards: int = 0
    resources: dict[str, int]
    """Summed over its nodes."""


class StorageClassInfo(_Output):
    access_mode: str
    default: bool
    snapshot_class: str | None = None


class IngressInfo(_Output):
    classes: list[str]
    expose: str
    http_port: int
    """On every node with `node-port`; else on the address of the Service `traefik`."""
    https_port: int


class NetworkInfo(_Output):
    namespaces: list[str]
    nodes: list[str]
    range: str | None = None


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
