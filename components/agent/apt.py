"""Debian packages, on hosts where another apt may be at work."""

import os
import re
import time
import urllib.error
import urllib.request
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from . import openpgp
from .errors import Refusal
from .host import Host, failure_of
from .network import proxy_for
from .step import Change, Impact
from .web import NoDowngrade

LOCK_PATIENCE = 900
OPTIONS = ("-o", "Dpkg::Options::=--force-confold", "-o", "Acquire::Retries=3")
_LOCKS = ("/var/lib/dpkg/lock-frontend", "/var/lib/dpkg/lock", "/var/lib/apt/lists/lock")
_LOCKED = re.compile(r"Could not get lock|Unable to (acquire|lock)|locked by another process")
# needrestart would restart services after an install, and nobody could answer debconf.
_QUIET = {"DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_MODE": "l", "NEEDRESTART_SUSPEND": "1"}
_LISTS_ARE_FRESH = "/run/gpucluster/apt-updated"
_LARGEST_KEY = 1 << 20


def installed(host: Host) -> dict[str, str]:
    """The version of each installed package."""
    return {
        name: fields["Version"] for name, fields in _status(host) if fields["Status"].endswith(" installed")
    }


def held(host: Host) -> set[str]:
    return {name for name, fields in _status(host) if fields["Status"].startswith("hold ")}


def _status(host: Host) -> Iterator[tuple[str, dict[str, str]]]:
    for stanza in (host.read("/var/lib/dpkg/status") or "").split("\n\n"):
        fields = dict(re.findall(r"^(Package|Status|Version): (.*)$", stanza, re.MULTILINE))
        if len(fields) == 3:
            yield fields["Package"], fields


def packages(host: Host, wanted: Sequence[str], impact: Impact = Impact.NONE) -> Iterator[Change]:
    """The change that installs packages, each given as `name` or `name=version`, where `*` may end it."""
    present = installed(host)
    missing = []
    for package in wanted:
        name, _, version = package.partition("=")
        if name not in present or not fnmatchcase(present[name], version or "*"):
            missing.append(package)
    if missing:
        yield Change(f"install {' '.join(missing)}", lambda: install(host, missing), impact)


def holds(host: Host, names: Sequence[str]) -> Iterator[Change]:
    """The change that keeps upgrades away from packages."""
    loose = sorted(set(names) - held(host))
    if loose:
        yield Change(f"hold {' '.join(loose)}", lambda: patiently(host, "apt-mark", "hold", *loose))


def repository(host: Host, name: str, url: str, key_url: str, suite: str = "/") -> Iterator[Change]:
    """The change that adds a repository, flat unless a suite is given, trusted for its own key alone."""
    source = f"/etc/apt/sources.list.d/gpucluster-{name}.list"
    # apt tells an armored key from a binary one by the file's name. We write the first, and keep either.
    armored, binary = (f"/etc/apt/keyrings/gpucluster-{name}.{end}" for end in ("asc", "gpg"))
    entries = {key: f"# Key: {key_url}\ndeb [signed-by={key}] {url} {suite}\n" for key in (armored, binary)}
    listed, pinned = host.read(source) or "", set(host.apt_keys.get(name, ()))
    in_use = binary if f"={binary}]" in listed else armored
    present = _keys_in(host, in_use)

    def add() -> None:
        # Another server is the stack's own choice, and may sign with another key.
        earlier = re.match(r"# Key: (\S+)", listed)
        has_moved = earlier and urlsplit(earlier[1]).netloc != urlsplit(key_url).netloc
        host.write(armored, _signing_key(host, name, key_url, pinned, set() if has_moved else present))
        host.remove(_LISTS_ARE_FRESH)
        host.write(source, entries[armored])
        host.remove(binary)

    if listed != entries[in_use] or not present or (pinned and present - pinned):
        yield Change(f"add the apt repository {url}", add)


def _keys_in(host: Host, file: str) -> set[str]:
    try:
        return openpgp.fingerprints(host.path(file).read_bytes())
    except (FileNotFoundError, ValueError):
        return set()


def _signing_key(host: Host, name: str, url: str, pinned: set[str], seen_before: set[str]) -> str:
    content = download(host, url, _LARGEST_KEY)
    try:
        found = openpgp.fingerprints(content)
    except ValueError as error:
        raise Refusal(f"{url} is not a signing key: {error}. Check the URL, and the proxy.") from None
    trusted = pinned or seen_before or found
    if found - trusted:
        setting = re.sub(r"-(.)", lambda letter: letter[1].upper(), name)
        cure = f"set `url`, `keyUrl` and `fingerprints` under `site.apt.{setting}`"
        if name == "docker":
            cure = "install containerd 1.7 or later on this host yourself"
        raise Refusal(
            f"{url} holds the key {', '.join(sorted(found - trusted))}, but "
            f"{'the pin is' if pinned else 'this host first got'} {', '.join(sorted(trusted))}. The key was "
            f"not installed. If the repository's owner confirms it, {cure}."
        )
    # Written anew, so that apt finds no key in a part of the file that we did not read as one.
    return openpgp.armored(openpgp.binary(content))


def download(host: Host, url: str, limit: int) -> bytes:
    opener = urllib.request.build_opener(proxy_for(host, url), NoDowngrade)
    try:
        with opener.open(url, timeout=60) as response:
            content: bytes = response.read(limit + 1)
    except (urllib.error.URLError, OSError) as error:
        raise Refusal(
            f"{url} could not be downloaded: {error}. If this host has no way to it, set a mirror or a "
            "proxy under `site`."
        ) from None
    if len(content) > limit:
        raise Refusal(f"{url} holds more than {limit} bytes, so it is not the file we expect. Check the URL.")
    return content


def update(host: Host) -> None:
    """Fetch the package lists, at most once in ten minutes."""
    stamp = host.path(_LISTS_ARE_FRESH)
    if not stamp.exists() or time.time() - stamp.stat().st_mtime > 600:
        patiently(host, "apt-get", "update", "-qq", "-o", "Acquire::Retries=3")
        host.write(_LISTS_ARE_FRESH, "")


def install(host: Host, wanted: Sequence[str]) -> None:
    finish_interrupted(host)
    update(host)
    try:
        patiently(
            host,
            *("apt-get", "install", "-y", "-qq", "--no-install-recommends", "--no-remove"),
            *("--allow-downgrades", "--allow-change-held-packages"),
            *(*OPTIONS, "--", *wanted),
        )
    except Refusal:
        host.remove(_LISTS_ARE_FRESH)  # The cure may be a package that the repository gains.
        raise


def upgrade(host: Host) -> None:
    """All that is not held. A new kernel is a new package, and nothing is removed."""
    finish_interrupted(host)
    update(host)
    patiently(host, "apt-get", "upgrade", "-y", "-qq", "--with-new-pkgs", "--no-install-recommends", *OPTIONS)


def offered(host: Host, package: str) -> list[str]:
    """The versions of a package that apt could install, the newest first."""
    update(host)
    rows = (line.split("|") for line in host.run("apt-cache", "madison", package).splitlines())
    return [
        row[1].strip()
        for row in rows
        if len(row) == 3 and row[0].strip() == package and not row[2].rstrip().endswith("Sources")
    ]


def finish_interrupted(host: Host) -> None:
    """Complete what a run that was cut short left to dpkg."""
    if any(host.path("/var/lib/dpkg/updates").glob("[0-9]*")):
        patiently(host, "dpkg", "--configure", "-a", "--force-confold")


def forget_lists(host: Host) -> None:
    """Have the next `update` fetch the package lists, however fresh they are."""
    host.remove(_LISTS_ARE_FRESH)


def patiently(host: Host, *argv: str) -> str:
    """Run apt or dpkg, waiting for whoever holds their locks."""
    deadline = time.monotonic() + LOCK_PATIENCE
    while True:
        result = host.attempt(*argv, timeout=3600, env=_QUIET | host.proxy)
        if result.returncode == 0:
            return result.stdout
        if not _LOCKED.search(result.stderr):
            raise failure_of(result)
        if time.monotonic() >= deadline:
            raise Refusal(
                f"apt has been locked for {LOCK_PATIENCE // 60} minutes by {_lock_holder(host)}. "
                "Let it finish, or stop it, and run again. Do not delete the lock."
            )
        time.sleep(2)


def _lock_holder(host: Host) -> str:
    inodes = {str(os.stat(host.path(lock)).st_ino) for lock in _LOCKS if host.exists(lock)}
    for pid, inode in re.findall(r"WRITE (\d+) \S+:(\d+) ", host.read("/proc/locks") or ""):
        if inode in inodes:
            return f"process {pid} ({(host.read(f'/proc/{pid}/comm') or 'gone').strip()})"
    return "another process"
