"""Each action of the agent, with the request that it reads from standard input."""

from collections.abc import Sequence
from typing import Generic, TypedDict, TypeVar

from .host_spec import HostSpec
from .member import MemberRequest

RequestT = TypeVar("RequestT")


class Action(str, Generic[RequestT]):
    """The action's word on the agent's command line."""


class HostRequest(TypedDict):
    node: str


class NodeRequest(HostRequest):
    cluster: str


class AuthorityRequest(HostRequest):
    authority: str
    """The fingerprint of the cluster's CA."""


class OwnerRequest(NodeRequest, AuthorityRequest):
    pass


class ClaimRequest(OwnerRequest):
    files: dict[str, str]
    """The host's secrets, by name."""


class SecretsRequest(ClaimRequest):
    removals: int
    """How often the cluster has removed a node of this name."""


class RestoreRequest(ClaimRequest):
    snapshot: str


class ResetRequest(OwnerRequest):
    wholeCluster: bool


class IdentityRequest(NodeRequest):
    files: Sequence[str]


class SnapshotRequest(IdentityRequest):
    scheduled: bool


class TokenRequest(NodeRequest):
    token: str


class EtcdMemberRequest(HostRequest):
    member: str


class CopyRequest(AuthorityRequest):
    name: str


class WantedRequest(NodeRequest):
    """All that `pulumi up` would ask of the host."""

    host: HostSpec
    member: MemberRequest


class CompareRequest(WantedRequest):
    governed: str
    """The label of the Nodes that the stack file governs."""


class InspectRequest(WantedRequest):
    authority: str | None
    ports: list[tuple[str, str, int]]
    """The connections to try."""


SECRETS = Action[SecretsRequest]("secrets")
PREPARE = Action[HostSpec]("prepare")
JOIN_TOKEN = Action[TokenRequest]("join-token")
MEMBER = Action[MemberRequest]("member")
WITHDRAW = Action[NodeRequest]("withdraw")
RESET = Action[ResetRequest]("reset")
REMOVE_ETCD_MEMBER = Action[EtcdMemberRequest]("remove-etcd-member")

IDENTITY = Action[IdentityRequest]("identity")
PERMIT = Action[AuthorityRequest]("permit")
COMPARE = Action[CompareRequest]("compare")
PERMIT_ADOPTION = Action[NodeRequest]("permit-adoption")

SNAPSHOT = Action[SnapshotRequest]("snapshot")
LIST_COPIES = Action[AuthorityRequest]("list-copies")
READ_COPY = Action[CopyRequest]("read-copy")
REQUIRE_BARE = Action[OwnerRequest]("require-bare")
STAGE_RESTORE = Action[RestoreRequest]("stage-restore")

DESCRIBE = Action[HostRequest]("describe")
INSPECT = Action[InspectRequest]("inspect")
VITALS = Action[NodeRequest]("vitals")
HEALTH = Action[NodeRequest]("health")
QUICK_TEST = Action[NodeRequest]("quick-test")
RELEASE = Action[NodeRequest]("release")
REPORT = Action[NodeRequest]("report")
