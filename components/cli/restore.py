"""`gpucluster restore`: gives bare control planes a backup to start from."""

from __future__ import annotations

import base64
import gzip
import io
import json
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..agent import skew
from .backup import passphrase
from .stacks import BAD_INPUT, FINDING, FileArgument, JsonOption, StackOption, progress, stop

if TYPE_CHECKING:
    from ..nodes.backups import Backup
    from .project import Project


def restore(
    backup: Annotated[Path, typer.Argument(help="A file of `gpucluster backup`, or a scheduled snapshot.")],
    file: FileArgument = None,
    stack: StackOption = None,
    as_json: JsonOption = False,
) -> None:
    """After every control plane is lost: stage a backup, from which the next `pulumi up` starts them."""
    from ..nodes.tasks.hosts import failures
    from .project import Project

    project = Project(file, stack)
    saved = _read(backup, project)
    if problems := _mismatches(saved, project):
        stop("\n".join([*problems, "Nothing was changed."]), BAD_INPUT)
    founder, authority = project.control_planes[0], {"authority": saved.identity.authority}
    progress("checking that the control planes are bare")
    if refused := failures(project.ask(project.control_planes, "require-bare", lambda _: authority)):
        stop(f"{refused}\nNothing was changed.", FINDING)
    progress(f"{founder.name}: copying the snapshot")
    files = saved.identity.files_for(is_control_plane=True)
    request = authority | {"files": files, "snapshot": base64.b64encode(saved.snapshot).decode()}
    if refused := failures(project.ask([founder], "stage-restore", lambda _: request)):
        stop(refused, FINDING)
    # One that was only reset still knows the cluster, and would refuse a stack whose state is lost too.
    if refused := failures(project.ask(project.control_planes, "permit-adoption")):
        stop(refused, FINDING)
    for node in project.settings.control_planes:
        if node.parked:
            progress(f"warning: {node.name} is parked, and has the old etcd. Reinstall it before it returns.")
    text = f"{founder.name} will start the cluster as of {saved.taken}. Run `pulumi up`."
    typer.echo(json.dumps({"node": founder.name, "taken": saved.taken}) if as_json else text)


def _read(path: Path, project: Project) -> Backup:
    from ..nodes.backups import LARGEST, Backup, Unreadable, is_sealed

    try:
        if path.stat().st_size > LARGEST:
            stop(f"{path} is larger than {LARGEST >> 30} GiB, which no backup is.", BAD_INPUT)
        content = path.read_bytes()
        if is_sealed(content):
            return Backup.open(content, passphrase(new=False))
    except OSError as error:
        stop(f"{path} cannot be read: {error.strerror}.", BAD_INPUT)
    except Unreadable as error:
        stop(f"{path} {error}.", BAD_INPUT)
    if not _is_whole_snapshot(content):
        stop(f"{path} is neither a file of `gpucluster backup` nor a whole scheduled snapshot.", BAD_INPUT)
    if not (identity := project.identity):
        stop(
            f"{path} holds no keys, and neither does the state. Use a file of `gpucluster backup`.", BAD_INPUT
        )
    return Backup(project.cluster, path.name, project.settings.kubernetes.version, identity, content)


def _is_whole_snapshot(content: bytes) -> bool:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as file:
            is_bolt = file.read(20)[16:] == b"\xed\xda\x0c\xed"
            while is_bolt and file.read(1 << 20):
                pass  # The checksum is at the end.
            return is_bolt
    except (OSError, EOFError, zlib.error):
        return False


def _mismatches(saved: Backup, project: Project) -> list[str]:
    problems = []
    if saved.cluster != project.cluster:
        problems.append(
            f'This is a backup of the cluster "{saved.cluster}", and the stack is "{project.cluster}".'
        )
    elif (known := project.identity) and known.authority != saved.identity.authority:
        problems.append("This is a backup of another cluster of this name: its CA is not the stack's.")
    wanted = project.settings.kubernetes.version
    if objection := skew.objection("The backup's Kubernetes", saved.kubernetes_version, wanted):
        problems.append(objection)
    for node in project.control_planes:
        member = project.commands.get(f"{node.name}-member")
        if member and json.loads(member["inputs"]["stdin"])["node"]["generation"] == node.generation:
            problems.append(f"Raise the `generation` of {node.name}, or `pulumi up` will not come to it.")
    return problems
