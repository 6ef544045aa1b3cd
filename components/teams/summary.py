"""The teams, as the outputs describe them."""

from ..config.derived.queues import JOBS, PRIORITIES, pools_of, queue_pools
from ..config.derived.team_settings import has_bootstrap
from ..config.model.namespaces import Namespace
from ..config.model.stack import Stack
from ..outputs import QueueInfo, TeamInfo
from .bootstrap import CONFIG_MAP
from .pull_secrets import for_pods_name
from .quotas import priority_classes


def teams(stack: Stack) -> dict[str, TeamInfo]:
    return {
        name: TeamInfo(
            gpu_quota=team.quota.gpus or None,
            priority_classes=priority_classes(stack, team),
            queue=_queue(stack, team),
            registry_secret=team.registry.secret_name if team.registry else None,
            image_pull_secret=for_pods_name(team.registry) if team.registry else None,
            bootstrap_config_map=CONFIG_MAP if has_bootstrap(stack, name) else None,
        )
        for name, team in sorted(stack.namespaces.items())
    }


def _queue(stack: Stack, team: Namespace) -> QueueInfo | None:
    if not (team.queue and team.queue.enabled):
        return None
    names = {pool: queue_pools(stack)[pool].queue(JOBS) for pool in pools_of(stack, team)}
    return QueueInfo(local_queues=names, borrow=team.queue.borrow, priorities=list(PRIORITIES))
