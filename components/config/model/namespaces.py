"""Workload namespaces: one for each team."""

from typing import Annotated, Literal

from pydantic import Field, SecretStr

from .addresses import DNS_NAME
from .base import Section
from .queues import Amount, Queue
from .types import Labels, Line, Name, Quantity, RegistryHost, matching

POD_SECURITY_LABEL = "pod-security.kubernetes.io/enforce"

ClassName = Annotated[
    str, matching(DNS_NAME, "a PriorityClass's name", "Use lower-case letters, digits, hyphens and dots.")
]
FileName = Annotated[
    str, matching(r"(?!\.\.?$|\.\.)[A-Za-z0-9_.-]{1,253}", "a file's name", "Use letters, digits and _ . -")
]


class PullCredentials(Section):
    server: RegistryHost
    """The registry's host, such as `ghcr.io`."""
    username: Line
    """The user name at the registry."""
    token: SecretStr
    """The user's token, as a secret. Everyone who uses the namespace can read it, so use
    a token that can only pull."""
    secret_name: Name = "ghcr-pull-cred"
    """The name of the Secret for disk imports and VM guests. The Secret for pods has the
    same name followed by `-pods`."""


class Quota(Section):
    gpus: dict[Name, Amount] = {}
    """The most GPUs that the team may use in each pool, by pool name. The unit is what the pool offers:
    cards, shares, slices or vGPUs. If you set this, the team gets no GPUs in pools that are not listed."""
    gpu_memory: Quantity | None = None
    """The most GPU memory that the team may use across all HAMi pools, such as `96Gi`."""
    gpu_cores: Amount | None = None
    """The most GPU cores that the team may use across all HAMi pools. A whole card counts as 100."""
    cpu: Quantity | None = None
    """The limit on the sum of all CPU requests, in cores."""
    memory: Quantity | None = None
    """The limit on the sum of all memory requests, such as `512Gi`."""
    storage: Quantity | None = None
    """The limit on the total size of all PersistentVolumeClaims."""


class Members(Section):
    users: list[Line] = []
    """User names, as the identity provider gives them."""
    groups: list[Line] = []
    """Group names, as the identity provider gives them."""


class Namespace(Section):
    labels: Labels = {}
    """Labels to set on the namespace."""
    members: Members = Members()
    """The users and groups who may run workloads in the namespace."""
    pod_security: Literal["restricted", "baseline", "privileged"] | None = None
    """The namespace's Pod Security level. Default: `baseline`. With `cosmicac.overlay`, the default also
    allows `NET_ADMIN` in CosmicAC's namespaces."""
    priority_classes: list[ClassName] = []
    """PriorityClasses that you created, and that the team's pods may use. Pods with a higher priority can
    preempt other teams' pods."""
    isolated: bool = True
    """If true, other teams' pods cannot connect to this team's pods, unless a
    NetworkPolicy in this namespace admits them."""
    quota: Quota = Quota()
    """The most resources that the team may request."""
    queue: Queue | None = None
    """With a queue, `quota.gpus` is a share that the team can always get back. Its GPU jobs wait instead of
    failing, start all their pods together, and borrow idle GPUs."""
    registry: PullCredentials | None = None
    """The login for pulling private images."""
    bootstrap: bool | None = None
    """Whether to add the ConfigMap `bootstrap-cm`, which has the bootstrap scripts for VMs. Default: on in
    CosmicAC's namespaces, and wherever `bootstrapFiles` is set."""
    bootstrap_files: dict[FileName, str] = {}
    """File contents, by file name, that replace files in `bootstrap-cm` or are added to it."""
    generation: Annotated[int, Field(ge=0)] = 0
    """Raise this number to withdraw the namespace's kubeconfig and get a new one."""
    delete_on_removal: bool = False
    """If true, removing the namespace from the stack file deletes the namespace and everything in it. Apply
    this setting with `pulumi up` before you remove the namespace."""
