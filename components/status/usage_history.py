"""What `gpucluster status` asks the cluster's own Prometheus."""

from ..config.model.monitoring import NAMESPACE
from ..config.model.stack import Stack
from ..kube.client import ApiClient, ApiError
from ..monitoring import prometheus
from ..monitoring.usage_queries import HELD_BUT_IDLE, gpu_hours
from .report import Status

_QUERY = f"/api/v1/namespaces/{NAMESPACE}/services/{prometheus.NAME}:{prometheus.PORT}/proxy/api/v1/query"


def add_to(status: Status, api: ApiClient, stack: Stack) -> None:
    if stack.monitoring.prometheus != "install":
        return
    try:
        status.gpu_hours = _by(api, "team", gpu_hours("7d"))
        status.held_but_idle = _by(api, "node", HELD_BUT_IDLE)
    except ApiError as error:
        status.notes.append(f"Prometheus gave no GPU-hours, as {error}.")


def _by(api: ApiClient, label: str, query: str) -> dict[str, float]:
    found = api.get(_QUERY, query=query)["data"]["result"]
    return {series["metric"][label]: float(series["value"][1]) for series in found}
