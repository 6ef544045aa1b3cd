"""The README's steps for your own servers, taken from its text. The lab has done the first two."""

import re
import shutil
import sys
import textwrap

import pytest
import yaml

from components.config.host_keys.pins import read_pins
from lab.cluster import BUSYBOX, Cluster
from lab.project import CHECKOUT
from lab.site import HostSpec, Lab
from lab.site.settings import merged

from .stories import STORY

pytestmark = [*STORY, pytest.mark.long]

SECTION = (CHECKOUT / "README.md").read_text().partition("\n## Your own servers\n")[2].partition("\n## ")[0]
STEPS = dict(enumerate(re.split(r"^\d\. ", SECTION, flags=re.MULTILINE)))
POD = "examples/pods/hami-fractional.yaml"


@pytest.fixture(scope="module")
def lab():
    with Lab([HostSpec("cp-1"), HostSpec("l40s-01", "l40s")]) as lab:
        yield lab


@pytest.fixture(scope="module")
def cluster(lab):
    """A shell with the tools on its PATH, a key in its home, and no stack `prod`."""
    cluster = Cluster(lab)
    shutil.copy(lab.private_key, cluster.use_own_home() / ".ssh/cluster_ed25519")
    tools = cluster.folder / "bin"
    tools.mkdir()
    (tools / "kubectl").symlink_to(lab.kubectl)
    (tools / "gpucluster").write_text(f'#!/bin/sh\nexec {sys.executable} -m components.cli "$@"\n')
    (tools / "gpucluster").chmod(0o755)
    del cluster.settings["PULUMI_STACK"], cluster.settings["KUBECONFIG"]
    cluster.settings |= {"PATH": f"{tools}:{cluster.settings['PATH']}", "PULUMI_SKIP_CONFIRMATIONS": "true"}
    return cluster


@pytest.fixture(scope="module")
def file(cluster):
    return cluster.folder / "stacks/Pulumi.prod.yaml"


def block(lab, step):
    """The step's code, with the lab's hosts and account."""
    head, gpu = (lab.hosts[name].address for name in ("cp-1", "l40s-01"))
    ours = {"@head": f"@{head}", "@gpu-[01-16]": f"@{gpu}", "192.0.2.11": head, "192.0.2.31": gpu}
    [text] = re.findall(r"```\w+\n(.*?) *```", STEPS[step], re.DOTALL)
    for example, value in (ours | {"ubuntu": lab.ssh_user}).items():
        text = text.replace(example, value)
    return textwrap.dedent(text)


def follow(cluster, script):
    shown = cluster.run(["ssh-agent", "bash", "-ec", script]).stdout
    print(shown)
    return shown


def test_discover_makes_a_stack_whose_hosts_are_pinned(cluster, lab, file):
    follow(cluster, block(lab, 3))

    pins = file.with_suffix(".hostkeys")
    assert set(read_pins(pins).values()) == {host.host_key for host in lab.hosts.values()}
    assert "host key" not in cluster.gpucluster("validate", "-s", "prod").stdout
    pins.unlink()  # From here on, as for a user who began with an example.


def test_a_stack_written_by_hand_is_refused_until_its_hosts_are_trusted(cluster, lab, file):
    site = {f"gpucluster:{key}": value for key, value in lab.stack_settings().items()}
    config = merged(site, yaml.safe_load(block(lab, 4))["config"])
    file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | {"config": config}))
    refused = cluster.up(check=False)
    assert refused.returncode != 0 and "gpucluster trust -s prod" in refused.stdout, refused.stdout

    assert "2 new. Commit stacks/Pulumi.prod.hostkeys." in follow(cluster, block(lab, 5))


def test_the_last_step_ends_with_a_pod_that_has_its_gpu(cluster, lab):
    example = yaml.safe_load((CHECKOUT / POD).read_text())
    example["spec"]["containers"][0] |= {"image": BUSYBOX, "command": ["nvidia-smi", "-L"]}
    (cluster.folder / POD).parent.mkdir(parents=True)
    (cluster.folder / POD).write_text(yaml.safe_dump(example))
    its_log = """
        kubectl wait pod/hami-fractional --for=jsonpath={.status.phase}=Succeeded --timeout=60s
        kubectl logs hami-fractional
    """

    shown = follow(cluster, block(lab, 7) + its_log)

    assert "GPU 0: NVIDIA L40S" in shown.rpartition("condition met")[2]
