"""What a plan says."""

from dataclasses import dataclass, field

RESTART, DRAIN, REBOOT = "restart", "drain", "reboot"
EFFECTS = (RESTART, DRAIN, REBOOT)


@dataclass
class Item:
    subject: str
    action: str
    """In our own words. All else may hold a user's text."""
    may: list[str] = field(default_factory=list)
    details: list[str] = field(default_factory=list)
    disrupts: bool = False
    """False where nothing runs yet, whatever may happen there."""
    takes_turns: bool = True


@dataclass
class Plan:
    stack: str
    removed: list[Item] = field(default_factory=list)
    nodes: list[Item] = field(default_factory=list)
    add_ons: list[Item] = field(default_factory=list)
    objects: list[Item] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    """Nodes that are contacted, with nothing to change."""
    refused: list[str] = field(default_factory=list)
    """What `up` will stop at, although the preview passes."""
    gpus_out_at_once: int = 0
    capacity: dict[str, tuple[int, int]] = field(default_factory=dict)
    """Before and after."""
    warnings: list[str] = field(default_factory=list)
    changes: int = 0
    """Pulumi's count of resources."""
    lowered: list[str] = field(default_factory=list)
    """The guards that this run lowers."""

    @property
    def disrupts(self) -> bool:
        return any(item.disrupts for item in (*self.removed, *self.nodes, *self.add_ons, *self.objects))
