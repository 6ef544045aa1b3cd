"""What a host remembers between runs: which cluster it belongs to, and which settings were applied."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from ..contract.host_spec import HostSpec
from .errors import Refusal
from .host import STATE_DIR, Host

RECORD_PATH = f"{STATE_DIR}/record.json"
SPEC_PATH = f"{STATE_DIR}/spec.json"
"""The spec that is in force. The systemd units that run at boot read it."""
PREPARED_PATH = f"{STATE_DIR}/prepared.json"
"""The spec that the stack file asks for. On a node that has joined, parts wait for a maintenance slot."""
ADOPTION_PATH = f"{STATE_DIR}/adoption-permit"
SNAPSHOT_PATH = f"{STATE_DIR}/restore.db.gz"
PERMIT_PATH = f"{STATE_DIR}/init-permit"
FORMAT = 1
DRAINING, CHANGING, RESTARTING = "draining", "changing", "restarting"
"""The stages of an outage."""
KUBELET_CONF = "/etc/kubernetes/kubelet.conf"


@dataclass
class Record:
    cluster: str = ""
    node: str = ""
    authority: str = ""
    """The fingerprint of the cluster's CA, which tells apart two clusters with the same name."""
    phase: str = "claimed"
    """`claimed`, then `joining`, then `member`, which means that the host has joined the cluster.

    A host that is only claimed can still be taken by another cluster.
    """
    generation: int = 0
    fixed: dict[str, str] = field(default_factory=dict)
    """Settings that a member cannot change, by their key in the stack file."""
    applied: dict[str, str] = field(default_factory=dict)
    """The digest of each section as it was last applied in full."""
    version: str = ""
    """Of Kubernetes."""
    use: str | None = ""
    """The GPU mode and those of its settings that cannot change under running pods.

    None while the node is switching modes.
    """
    outage: dict[str, Any] = field(default_factory=dict)
    """The stage and reason of a disruptive change that has begun and has not yet been verified."""
    control_plane: dict[str, str] = field(default_factory=dict)
    """Digests of the configuration that kubeadm last applied."""
    reboot: dict[str, Any] = field(default_factory=dict)

    @property
    def is_bound(self) -> bool:
        return self.phase != "claimed"

    @property
    def is_being_changed(self) -> bool:
        """Whether the node has been emptied for a change that is not finished."""
        return self.outage.get("stage") == CHANGING

    def save(self, host: Host) -> None:
        host.write(RECORD_PATH, json.dumps({"format": FORMAT, **asdict(self)}, indent=2) + "\n", 0o600)


def load_record(host: Host) -> Record:
    text = host.read(RECORD_PATH)
    if text is None:
        return Record()
    try:
        stored = json.loads(text)
        if stored.pop("format") > FORMAT:
            raise Refusal(f"{RECORD_PATH} was written by a later release of gpucluster. Use that release.")
        return Record(**stored)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise Refusal(
            f"{RECORD_PATH} is damaged ({error}), so it is not known which cluster owns this host. "
            "Restore the file from a backup. Nothing was changed on this host."
        ) from None


def stored_spec(host: Host, path: str = SPEC_PATH) -> HostSpec:
    text = host.read(path)
    if text is None:
        raise Refusal(f"{path} is gone. Raise this node's `generation` to prepare the host again.")
    spec: HostSpec = json.loads(text)
    return spec


def is_member(host: Host, record: Record) -> bool:
    """Whether the host has joined the cluster. False again once someone has run `kubeadm reset`."""
    return record.phase == "member" and host.exists(KUBELET_CONF)
