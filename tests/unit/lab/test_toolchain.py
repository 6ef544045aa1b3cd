"""Which Pulumi the lab chooses, with a release server on loopback and small scripts for the programs."""

import hashlib
import io
import os
import subprocess
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from importlib.metadata import version
from pathlib import Path

import pytest

from lab.errors import LabError
from lab.toolchain import ensure_pulumi, go_builds, official

CLI = """#!/bin/sh
case $1 in
version) echo v%s ;;
plugin)
    echo "$4" >> "$CALLS"
    case " $SERVED " in *" $4 "*) ;; *) echo "error: no route" >&2; exit 1 ;; esac
    folder=$PULUMI_HOME/plugins/resource-$4-v$5
    /bin/mkdir -p "$folder" && echo "released $4" > "$folder/pulumi-resource-$4" ;;
esac
"""
GO = """#!/bin/sh
if [ "$1" = list ]; then echo "$SDK"; exit; fi
echo go >> "$CALLS"
while [ "$1" != -o ]; do shift; done
echo built > "$2"
"""


class Machine:
    def __init__(self, root):
        self.root = root

    def install(self, name, script):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(script)
        path.chmod(0o755)

    def publish(self, checksum=None):
        wanted = version("pulumi")
        folder = self.root / "releases" / f"v{wanted}"
        folder.mkdir(parents=True, exist_ok=True)
        archive, script = folder / official.archive_name(wanted), (CLI % wanted).encode()
        with tarfile.open(archive, "w:gz") as tar:
            for name in (*official.CLI_FILES, "../../escaped"):
                member = tarfile.TarInfo(f"pulumi/{name}")
                member.size = len(script)
                tar.addfile(member, io.BytesIO(script))
        checksum = checksum or hashlib.sha256(archive.read_bytes()).hexdigest()
        listing = f"{'1' * 64}  other.zip\n{checksum}  {archive.name}\n"
        (folder / f"pulumi-{wanted}-checksums.txt").write_text(listing)

    def calls(self):
        return (self.root / "calls").read_text().split()


@pytest.fixture
def machine(tmp_path, monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    for name, value in {
        "PATH": tmp_path / "bin",
        "GPUCLUSTER_LAB_CACHE": tmp_path / "the lab's cache",
        "PULUMI_HOME": tmp_path / "home",
        official.MIRROR_VARIABLE: f"http://127.0.0.1:{server.server_port}/releases",
        "no_proxy": "*",
        "SERVED": "kubernetes command",
        "CALLS": tmp_path / "calls",
        "SDK": tmp_path / "sdk",
    }.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(go_builds, "STANDARD_GO_FOLDER", str(tmp_path / "nowhere"))
    machine = Machine(tmp_path)
    machine.install("calls", "")
    machine.install("bin/go", GO)
    machine.install("sdk/python/cmd/pulumi-language-python-exec", "starter")
    yield machine
    server.shutdown()
    server.server_close()


def plugin(toolchain, name):
    return official.plugin_path(Path(toolchain.env["PULUMI_HOME"]), name)


def test_installed_pulumi_comes_first(machine):
    machine.install("bin/pulumi", CLI % "3.250.0")
    machine.publish()
    toolchain = ensure_pulumi()
    assert toolchain.pulumi == machine.root / "bin/pulumi"
    assert toolchain.description.startswith("Pulumi 3.250.0 (installed)")
    assert toolchain.real_command_provider
    assert plugin(toolchain, "command").read_text() == "released command\n"
    assert not (machine.root / "home").exists()


@pytest.mark.parametrize("script", [CLI % "3.99.0", "#!/bin/sh\nexit 1", "not a program"])
def test_old_or_broken_pulumi_is_passed_over(machine, script, capsys):
    machine.install("bin/pulumi", script)
    machine.publish()
    assert "(downloaded)" in ensure_pulumi().description
    assert "passing over" in capsys.readouterr().err


def test_download_keeps_only_the_wanted_files(machine):
    machine.publish()
    toolchain = ensure_pulumi()
    assert sorted(os.listdir(toolchain.pulumi.parent)) == sorted(official.CLI_FILES)
    assert not list(machine.root.rglob("escaped"))
    assert ensure_pulumi() == toolchain
    assert machine.calls() == ["kubernetes", "command"]


def test_wrong_checksum_is_an_error_and_is_not_remembered(machine):
    machine.publish(checksum="0" * 64)
    with pytest.raises(LabError, match="damaged or altered"):
        ensure_pulumi()
    machine.publish()
    assert "(downloaded)" in ensure_pulumi().description


def test_without_releases_go_builds_once(machine, capsys):
    toolchain = ensure_pulumi()
    assert not toolchain.real_command_provider and "stand-in" in toolchain.description
    assert toolchain.pulumi.with_name("pulumi-language-python-exec").read_text() == "starter"
    assert plugin(toolchain, "kubernetes").read_text() == "built\n"
    assert "cannot download Pulumi" in capsys.readouterr().err
    assert ensure_pulumi() == toolchain
    assert machine.calls() == ["go"] * 3 and capsys.readouterr().err == ""


def test_own_environment_does_not_look_like_an_installation(machine, monkeypatch):
    machine.publish()
    toolchain = ensure_pulumi()
    for name, value in toolchain.env.items():
        monkeypatch.setenv(name, value)
    assert ensure_pulumi().description == toolchain.description


def test_installed_pulumi_without_plugins_asks_only_once(machine, monkeypatch):
    machine.install("bin/pulumi", CLI % "3.250.0")
    monkeypatch.setenv("SERVED", "")
    assert ensure_pulumi() == ensure_pulumi()
    assert not ensure_pulumi().real_command_provider
    assert machine.calls() == ["kubernetes", "go"]


def test_plugin_that_the_user_has_needs_no_download(machine, monkeypatch):
    machine.install("bin/pulumi", CLI % "3.250.0")
    machine.install(official.plugin_path(Path("home"), "command"), "the user's")
    monkeypatch.setenv("SERVED", "")
    toolchain = ensure_pulumi()
    assert toolchain.real_command_provider and plugin(toolchain, "command").read_text() == "the user's"


def test_missing_go_is_explained(machine):
    (machine.root / "bin/go").unlink()
    with pytest.raises(LabError, match=r"no `go` on PATH\. Install Go 1\.\d+"):
        ensure_pulumi()


def test_failed_build_shows_the_compilers_words(machine):
    machine.install("bin/go", "#!/bin/sh\necho 'go: downloading x' >&2; echo 'too old' >&2; exit 1")
    with pytest.raises(LabError, match=r"proxy\.\ntoo old$"):
        ensure_pulumi()


def test_stand_in_starts_from_any_folder(machine):
    launcher = plugin(ensure_pulumi(), "command")
    machine.install("lab.py", "raise SystemExit('a module of the project came first')")
    with subprocess.Popen([launcher, "127.0.0.1:0"], cwd=machine.root, stdout=subprocess.PIPE) as provider:
        port = provider.stdout.readline()
        provider.kill()
    assert int(port) > 0


def test_versions_match_the_go_modules():
    module = (go_builds.ENGINE.module / "go.mod").read_text()
    assert f"github.com/pulumi/pulumi/pkg/v3 v{go_builds.ENGINE_VERSION}\n" in module
