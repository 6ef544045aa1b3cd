"""An unmodified sshd and the real engine, together in a network namespace with no way out."""

import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from lab.progress import say

SSHD = Path("/usr/sbin/sshd")
PORT, SECOND_PORT, CLOSED_PORT = 22, 2222, 9
PASSWORD = "open sesame"
PROGRAM = Path(__file__).with_name("provider_program.py")

# Accounts and /run are replaced only in this mount namespace. The PID namespace ends every session with it.
START = """
ip link set lo up
mount -t tmpfs none /run
mkdir /run/sshd
mount --bind "$1/passwd" /etc/passwd
mount --bind "$1/shadow" /etc/shadow
ssh-agent -a "$1/agent" >/dev/null
SSH_AUTH_SOCK="$1/agent" ssh-add -q "$1/agent-key"
exec "$2" -D -f "$1/sshd_config" -E "$1/sshd.log"
"""


def install_sshd():
    if SSHD.exists():
        return
    marker = Path("/etc/ssh/sshd_not_to_be_run")
    say(f"installing openssh-server; {marker} keeps its service from starting")
    marker.parent.mkdir(exist_ok=True)
    marker.touch()
    env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    apt = ["apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300"]
    # apt waits for dpkg's lock, but not for the locks on its lists and downloads.
    for _ in range(30):
        subprocess.run([*apt, "update"], env=env, capture_output=True)
        install = [*apt, "install", "-y", "--no-install-recommends", "openssh-server"]
        result = subprocess.run(install, env=env, capture_output=True, text=True)
        if "lock" not in result.stderr or result.returncode == 0:
            break
        time.sleep(5)
    assert result.returncode == 0, result.stderr


class Bench:
    def __init__(self, folder, toolchain, namespace):
        self.folder, self.toolchain, self.namespace = folder, toolchain, namespace

    def key(self, name):
        return (self.folder / name).read_text()

    def connection(self, **changes):
        fields = {"host": "127.0.0.1", "private_key": self.key("key"), "dial_error_limit": 1, **changes}
        return {name: value for name, value in fields.items() if value is not None}

    def stack(self, name):
        return Stack(self, self.folder / name)


class Stack:
    """A project whose resources are given as data; see provider_program.py."""

    def __init__(self, bench, folder):
        self.bench, self.folder = bench, folder
        folder.mkdir()
        (folder / "Pulumi.yaml").write_text("name: conformance\nruntime: python\n")
        shutil.copy(PROGRAM, folder / "__main__.py")
        self.env = {name: value for name, value in os.environ.items() if name != "SSH_AUTH_SOCK"}
        self.env.update(bench.toolchain.env, PULUMI_BACKEND_URL=folder.as_uri(), PULUMI_DEBUG_COMMANDS="true")
        self.env.update(PULUMI_CONFIG_PASSPHRASE="conformance", INHERITED="from the engine")
        created = self.pulumi("stack", "init")
        assert created.returncode == 0, created.stderr

    def pulumi(self, *arguments):
        command = ["nsenter", f"--net={self.bench.namespace}", self.bench.toolchain.pulumi, *arguments]
        command += ["--non-interactive", "--stack", "test"]
        return subprocess.run(
            command, cwd=self.folder, env=self.env, capture_output=True, text=True, timeout=300
        )

    def run(self, verb, resources, *options):
        (self.folder / "resources.json").write_text(json.dumps(resources))
        (self.folder / "hooks.jsonl").write_text("")
        events = self.folder / "events.jsonl"
        options += ("--yes", "--skip-preview") if verb != "preview" else ()
        result = self.pulumi(verb, "--event-log", events, "--parallel", "64", "--color", "never", *options)
        return Run(result, _json_lines(events), _json_lines(self.folder / "hooks.jsonl"), self.state())

    def state(self):
        """The stored resources by name, with secrets still encrypted."""
        stored = json.loads((self.folder / ".pulumi/stacks/conformance/test.json").read_text())
        resources = stored["checkpoint"].get("latest", {}).get("resources", [])
        return {_name(resource): resource for resource in resources}


class Run:
    def __init__(self, result, events, hook_calls, state):
        self.ok, self.console = result.returncode == 0, result.stdout + result.stderr
        self._events, self._hook_calls, self.state = events, hook_calls, state

    def outputs(self, name):
        assert name in self.state, self.console
        return self.state[name]["outputs"]

    def hook_calls(self, name):
        return [call for call in self._hook_calls if call["name"] == name]

    def error(self, name):
        """The provider's own text, as an `on_error` hook got it."""
        assert self.hook_calls(name), self.console
        return self.hook_calls(name)[-1]["errors"][0]

    def steps(self, name):
        steps = [
            event["resourcePreEvent"]["metadata"] for event in self._events if "resourcePreEvent" in event
        ]
        return [step for step in steps if _name(step) == name]

    def operations(self, name):
        return [step["op"] for step in self.steps(name)]

    def messages(self, name, severity):
        found = [event["diagnosticEvent"] for event in self._events if "diagnosticEvent" in event]
        return [m["message"].strip() for m in found if _name(m) == name and m["severity"] == severity]


def _name(record):
    return record.get("urn", "").rpartition("::")[2]


def _json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def _write_server_files(folder):
    for name in ("host-key", "key", "agent-key", "locked-key", "stranger"):
        password = PASSWORD if name == "locked-key" else ""
        keygen = ["ssh-keygen", "-q", "-t", "ed25519", "-a", "1", "-N", password, "-f", folder / name]
        subprocess.run(keygen, check=True)
    trusted = "".join((folder / f"{name}.pub").read_text() for name in ("key", "agent-key", "locked-key"))
    (folder / "authorized_keys").write_text(trusted)
    hashed = subprocess.check_output(["openssl", "passwd", "-6", PASSWORD], text=True).strip()
    (folder / "passwd").write_text(
        f"root:x:0:0::{folder}:/bin/sh\noperator:x:4242:65534::/:/bin/sh\nsshd:x:4243:65534::/run/sshd:/bin/false\n"
    )
    (folder / "shadow").write_text(f"root:*:20000::::::\noperator:{hashed}:20000::::::\n")
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{PORT}\nListenAddress 127.0.0.2:{SECOND_PORT}\n"
        f"HostKey {folder}/host-key\nAuthorizedKeysFile {folder}/authorized_keys\nPidFile {folder}/sshd.pid\n"
        "StrictModes no\nMaxStartups 200\nSubsystem sftp internal-sftp\n"
        "AcceptEnv ALLOWED PULUMI_COMMAND_STDOUT\n"
    )


@contextmanager
def open_bench(folder, toolchain):
    install_sshd()
    _write_server_files(folder)
    unshare = ["unshare", "--net", "--mount", "--pid", "--kill-child"]
    server = subprocess.Popen([*unshare, "sh", "-ec", START, "sh", folder, SSHD])
    try:
        while not (folder / "sshd.pid").exists():
            assert server.poll() is None, f"sshd did not start; see {folder}/sshd.log"
            time.sleep(0.05)
        yield Bench(folder, toolchain, f"/proc/{server.pid}/ns/net")
    finally:
        server.kill()
        server.wait()
