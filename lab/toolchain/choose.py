"""Choose the engine and the plugins, and join them in a Pulumi home of the lab's own."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from ..cache import cache_root
from ..progress import say
from .go_builds import BUILT_CLI, BUILT_KUBERNETES, ENGINE_VERSION, KUBERNETES, KUBERNETES_VERSION
from .official import Unavailable, official_cli, official_plugin, plugin_path, plugin_version, users_plugin
from .recipe import Recipe

# Older engines do not call `on_error` hooks for a provider's plain errors.
OLDEST_ENGINE = (3, 244)
# A background job ignores SIGINT, with which the engine ends its plugins. Each run would wait 5 s for them.
INTERRUPTIBLE = ("env", "--default-signal=INT")


@dataclass(frozen=True)
class Toolchain:
    pulumi: Path
    description: str
    real_command_provider: bool
    env: dict[str, str]
    """To lay over `os.environ`."""


@dataclass(frozen=True)
class Part:
    program: Path
    description: str
    official: bool


def ensure_pulumi() -> Toolchain:
    """Prepare a Pulumi that needs no network afterwards. Only the first call on a machine is slow."""
    installed = _installed_cli()
    cli = installed or _downloaded_cli() or _built_cli()
    # A provider built from source, earlier or just now, means that releases are out of reach.
    kubernetes = _released_plugin(cli, "kubernetes", download=not BUILT_KUBERNETES.is_ready())
    kubernetes = kubernetes or _built_kubernetes()
    command = _released_plugin(cli, "command", download=kubernetes.official) or _stand_in_command()
    env = {
        "PATH": os.pathsep.join([str(cli.program.parent), os.environ.get("PATH", os.defpath)]),
        "PULUMI_HOME": str(_home({"kubernetes": kubernetes.program, "command": command.program})),
        "PULUMI_PYTHON_CMD": sys.executable,
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
        # Some package managers supply the language host through PATH.
        "PULUMI_IGNORE_AMBIENT_PLUGINS": "false" if installed else "true",
    }
    description = ", ".join(part.description for part in (cli, kubernetes, command))
    return Toolchain(cli.program, description, command.official, env)


def _installed_cli() -> Part | None:
    found = shutil.which("pulumi")
    if found is None or cache_root().resolve() in Path(found).resolve().parents:
        return None
    env = {**os.environ, "PULUMI_SKIP_UPDATE_CHECK": "true"}
    try:
        answer = subprocess.run(
            [found, "version"], env=env, capture_output=True, text=True, timeout=60
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        answer = ""
    number = re.match(r"v?((\d+)\.(\d+)\S*)", answer)
    if number is None:
        say(f"passing over {found}: it does not tell its version")
        return None
    if (int(number[2]), int(number[3])) < OLDEST_ENGINE:
        say(f"passing over {found}: {number[1]} is older than {OLDEST_ENGINE[0]}.{OLDEST_ENGINE[1]}")
        return None
    return Part(Path(found).absolute(), f"Pulumi {number[1]} (installed)", official=True)


def _downloaded_cli() -> Part | None:
    release = official_cli()
    if BUILT_CLI.is_ready() and not release.is_ready():
        return None
    try:
        return Part(release.folder() / "pulumi", f"Pulumi {version('pulumi')} (downloaded)", official=True)
    except Unavailable as error:
        say(f"cannot download Pulumi ({error}); building it from source")
        return None


def _built_cli() -> Part:
    with ThreadPoolExecutor() as pool:
        # It is needed next, and one compiles while the other downloads or links.
        provider = None if users_plugin("kubernetes") else pool.submit(BUILT_KUBERNETES.folder)
        folder = BUILT_CLI.folder()
    if provider:
        provider.result()
    return Part(folder / "pulumi", f"Pulumi {ENGINE_VERSION} (built from source)", official=False)


def _released_plugin(cli: Part, name: str, download: bool) -> Part | None:
    release = official_plugin(cli.program, name)
    if not (release.is_ready() or users_plugin(name) or (download and cli.official)):
        return None
    try:
        home = release.folder()
    except Unavailable as error:
        say(f"cannot get the {name} provider ({error}); using the lab's own")
        return None
    return Part(plugin_path(home, name), f"{name} provider {plugin_version(name)}", official=True)


def _built_kubernetes() -> Part:
    description = f"kubernetes provider {KUBERNETES_VERSION} (built from source)"
    return Part(BUILT_KUBERNETES.folder() / KUBERNETES.name, description, official=False)


def stand_in_launcher() -> str:
    """A script that starts the provider, and leaves alone the folder and variables that commands inherit."""
    checkout = Path(__file__).resolve().parents[2]
    code = (
        f"import sys; sys.path[0] = {str(checkout)!r}; "
        f"from {__package__}.command_provider.server import main; main()"
    )
    return f'#!/bin/sh\nexec {shlex.join([sys.executable, "-c", code])} "$@"\n'


def _stand_in_command() -> Part:
    name, script = "pulumi-resource-command", stand_in_launcher()

    def write(folder: Path) -> None:
        (folder / name).write_text(script)
        (folder / name).chmod(0o755)

    folder = Recipe("pulumi-command-stand-in", (script,), write).folder()
    return Part(folder / name, "the lab's stand-in for the command provider", official=False)


def _home(plugins: dict[str, Path]) -> Path:
    def link(folder: Path) -> None:
        for name, program in plugins.items():
            plugin_path(folder, name).parent.mkdir(parents=True)
            plugin_path(folder, name).symlink_to(program)

    inputs = tuple(f"{plugin_version(name)} {program}" for name, program in plugins.items())
    return Recipe("pulumi-home", inputs, link).folder()
