"""Keys that are checked, but that this release does not act on."""

from collections.abc import Iterator

from pydantic import BaseModel

from ..marks import Mark
from ..problems import KeyPath, Problem, listed
from ..stack import Stack
from ..zfs import FEWEST_DISKS, Zfs


def check(stack: Stack) -> Iterator[Problem]:
    for path in _set_keys(stack, ()):
        fix = "It is checked, and has no effect on the cluster. Take it out to silence this."
        yield Problem(path, "this release does not act on this key.", fix, warning=True, rests_on=())
    for name, pool in stack.pools.items():
        if pool.zfs:
            yield from _disks(("pools", name, "zfs"), pool.zfs)
        if pool.zfs and pool.role != "storage":
            found, fix = "only a storage pool has ZFS.", "Set `role: storage`, or take zfs out."
            yield Problem(("pools", name, "zfs"), found, fix, rests_on=(("pools", name, "role"),))
    yield from _quotas(stack)


def _set_keys(value: object, path: KeyPath) -> Iterator[KeyPath]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _set_keys(item, (*path, key))
    elif isinstance(value, BaseModel):
        for name in value.model_fields_set:
            field, item = type(value).model_fields[name], getattr(value, name)
            if Mark.LATER not in field.metadata:
                yield from _set_keys(item, (*path, field.alias or name))
            elif item != field.default:
                yield (*path, field.alias or name)


def _disks(path: KeyPath, zfs: Zfs) -> Iterator[Problem]:
    count, fewest = len(zfs.disks), FEWEST_DISKS[zfs.layout]
    if count < fewest:
        found = f"{zfs.layout} needs {fewest} disks or more, and has {count}."
        yield Problem((*path, "layout"), found, "Add disks, or choose another layout.", rests_on=())
    if count > 1 and zfs.layout == "single":
        yield Problem((*path, "layout"), f"{count} disks need a layout.", "Set mirror or raidz.", rests_on=())
    seen = set()
    for index, disk in enumerate(zfs.disks):
        if disk in seen:
            yield Problem((*path, "disks", index), f"{disk} is listed twice.", "Keep one.", rests_on=())
        elif not disk.startswith("/dev/disk/"):
            found = f"{disk} may be another disk after a reboot."
            fix = "Use its path under /dev/disk/by-id/."
            yield Problem((*path, "disks", index), found, fix, warning=True, rests_on=())
        seen.add(disk)
    for index, disk in enumerate(zfs.wipe):
        if disk not in seen:
            fix = "Spell it as under disks, or take it out."
            yield Problem((*path, "wipe", index), f"{disk} is not one of the disks.", fix, rests_on=())


def _quotas(stack: Stack) -> Iterator[Problem]:
    gpu_pools = [name for name, pool in stack.pools.items() if pool.gpu]
    for name, namespace in stack.namespaces.items():
        for pool in namespace.quota.gpus if namespace.quota else ():
            if pool not in gpu_pools:
                yield Problem(
                    ("namespaces", name, "quota", "gpus", pool),
                    f"there is no GPU pool called {pool}.",
                    f"Use {listed(gpu_pools, 'or')}." if gpu_pools else "Take it out.",
                    rests_on=(("pools", pool, "gpu"),),
                )
