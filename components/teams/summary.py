"""The teams, as the outputs describe them."""

from ..config.derived.queues import JOBS, PRIORITIES
from ..config.derived.team_settings import has_bootstrap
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
            queue=QueueInfo(name=JOBS, borrow=team.queue.borrow, priorities=list(PRIORITIES))
            if team.queue and team.queue.enabled
            else None,
            registry_secret=team.registry.secret_name if team.registry else None,
            image_pull_secret=for_pods_name(team.registry) if team.registry else None,
            bootstrap_config_map=CONFIG_MAP if has_bootstrap(stack, name) else None,
        )
        for name, team in sorted(stack.namespaces.items())
    }
