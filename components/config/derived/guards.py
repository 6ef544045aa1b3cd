"""The settings that give up some of the safety that a stack has by default."""

from collections.abc import Iterator

from ..model.stack import Stack
from .team_settings import allows_net_admin, pod_security


def lowered_guards(stack: Stack) -> list[str]:
    return [*_of_the_cluster(stack), *_of_the_hosts(stack), *_of_the_teams(stack)]


def _of_the_cluster(stack: Stack) -> Iterator[str]:
    if not stack.protect:
        yield "protect is false: `pulumi destroy` resets every host."
    for name in sorted(stack.retire):
        yield f"{name} is under retire: it may leave with its work and its volumes."
    if stack.maintenance.evict_jobs:
        yield "maintenance.evictJobs is true: a drain ends running jobs."
    if not stack.health.quarantine:
        yield "health.quarantine is false: a node with a failed GPU goes on taking work."
    if not stack.backup.enabled:
        yield "backup.enabled is false: etcd is not saved on a schedule."
    elif not (stack.backup.copy_to_host or stack.backup.s3):
        yield "backup.copyToHost is false: the snapshots are lost with the control planes' disks."
    for name, pool in sorted(stack.pools.items()):
        for disk in pool.zfs.wipe if pool.zfs else ():
            yield f"pools.{name}.zfs.wipe has {disk}: its data may be overwritten."


def _of_the_hosts(stack: Stack) -> Iterator[str]:
    """Reported by pool, so that adding a node to such a pool does not count as lowering a guard."""
    logins = [(node.pool_name, node.login) for node in stack.nodes]
    for pool in sorted({pool for pool, login in logins if login.trust_first_contact}):
        yield f"trustFirstContact is true in pools.{pool}: the first host to answer gets the secrets."
    bastions = (login.bastion for _, login in logins)
    for host in sorted({bastion.host for bastion in bastions if bastion and bastion.trust_first_contact}):
        yield f"trustFirstContact is true for the bastion {host}: the first host to answer carries SSH."


def _of_the_teams(stack: Stack) -> Iterator[str]:
    for server in sorted(stack.network.open_nfs_servers):
        yield f"network.openNfsServers has {server}: every pod can mount what it exports to the nodes."
    for name in sorted(stack.monitoring.clients):
        yield f"monitoring.clients has {name}: its pods can read every team's figures."
    for name, team in sorted(stack.namespaces.items()):
        if not team.isolated:
            yield f"namespaces.{name}.isolated is false: other teams' pods can connect to its pods."
        for priority in sorted(team.priority_classes):
            yield f"namespaces.{name} may use the priority class {priority}: it can pre-empt other teams."
        if team.delete_on_removal:
            yield f"namespaces.{name}.deleteOnRemoval is true: leaving the file deletes all that is in it."
        if pod_security(stack, name) == "privileged" and not allows_net_admin(stack, name):
            yield f"namespaces.{name} is privileged: its members can become root on the nodes."
