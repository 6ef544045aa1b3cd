"""Fifty hosts at once, behind one bastion with a stock sshd. They stop short of Kubernetes, for memory."""

import pytest

from lab.cluster import Cluster
from lab.site import HostSpec, Lab

from .stories import STORY

pytestmark = [*STORY, pytest.mark.long]

NAMES = [f"host-{number:02}" for number in range(50)]
PROGRAM = """
from components import program
from components.nodes.preparation import Preparation
from components.nodes.requests.prepare import host_spec
from components.nodes.run.hooks import HostHooks

stack, hooks = program.stack_from_config(), HostHooks("", 60)
for node in stack.nodes:
    whole = host_spec(stack, "lab", node, {})
    spec = {key: whole[key] for key in ("cluster", "node", "swap")}
    Preparation(node.name, node.login, spec, {"authority": "none", "files": {}, "seal": ""}, hooks)
"""


def test_every_host_is_prepared_though_the_bastion_drops_handshakes():
    with Lab([HostSpec(name) for name in NAMES], bastion=True) as lab:
        cluster = Cluster(lab)
        (cluster.folder / "__main__.py").write_text(PROGRAM)
        control = {"role": "control-plane", "nodes": cluster.nodes(NAMES[0])}
        cluster.configure({"pools": {"control": control, "cpu": {"nodes": cluster.nodes(*NAMES[1:])}}})

        print(cluster.up("--parallel=50").stdout[-200:])

        assert "maxstartups" in lab.bastion.run("journalctl --unit=ssh").stdout.lower()
        for host in lab.hosts.values():
            host.run("test -L /etc/systemd/system/swap.target")
