"""The add-on behind the teams' queues."""

from ..derived.queues import queued_teams
from .record import AddOn, Clients, Pin

KUEUE = AddOn(
    "kueue",
    "Kueue",
    Pin("kueue", "0.19.2", "oci://registry.k8s.io/kueue/charts/kueue"),
    namespace="kueue-system",
    is_needed=lambda stack: bool(queued_teams(stack)),
    clients=Clients(has_webhook=True, metrics_ports=(8443,)),
    images={"manager": "registry.k8s.io/kueue/kueue"},
)
