"""Carry out a `remote.CopyToRemote` over SFTP."""

import posixpath
from pathlib import Path

import asyncssh

from .dial import connect
from .job import Failure, Job, go_reason
from .values import Properties


async def copy(job: Job, inputs: Properties) -> None:
    async with connect(job, inputs["connection"]) as connection:
        try:
            async with connection.start_sftp_client() as sftp:
                await _write(sftp, inputs["source"], inputs["remotePath"])
        except asyncssh.ChannelOpenError:
            raise Failure("ssh: subsystem request failed") from None
        except (asyncssh.Error, OSError) as error:
            raise Failure(_reason(error)) from None


async def _write(sftp: asyncssh.SFTPClient, source: Properties, target: str) -> None:
    path = source.get("path")
    try:
        content = Path(path).read_bytes() if path else source.get("text", "").encode()
    except OSError as error:
        raise Failure(f"open {path}: {go_reason(error.strerror)}") from None
    doing = f"failed to stat remote path {target}"
    try:
        if await _is_folder(sftp, target):
            if not path:
                raise Failure(
                    f"remote path {target} is a directory; when using a text asset, "
                    "remotePath must be a file path"
                )
            target = posixpath.join(target, Path(path).name)
        doing = f"failed to create parent directories for {target}"
        if not await _is_folder(sftp, parent := posixpath.dirname(target) or "."):
            await sftp.makedirs(parent, exist_ok=True)
        doing = f"failed to create remote file {target}"
        async with sftp.open(target, "wb") as file:
            doing = (
                f"failed to copy file {path} to remote path {target}"
                if path
                else f"failed to write text content to remote path {target}"
            )
            await file.write(content)
    except (asyncssh.Error, OSError) as error:
        raise Failure(f"{doing}: {_reason(error)}") from None


async def _is_folder(sftp: asyncssh.SFTPClient, path: str) -> bool:
    try:
        return (await sftp.stat(path)).type == asyncssh.FILEXFER_TYPE_DIRECTORY
    except asyncssh.SFTPNoSuchFile:
        return False


def _reason(error: Exception) -> str:
    if isinstance(error, asyncssh.SFTPPermissionDenied):
        return "permission denied"
    if isinstance(error, asyncssh.SFTPNoSuchFile):
        return "file does not exist"
    if isinstance(error, asyncssh.SFTPFailure):
        return 'sftp: "Failure" (SSH_FX_FAILURE)'
    return "connection lost"
