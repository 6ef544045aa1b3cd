"""Hosts with two NICs behind a bastion: one control plane grows to three, and the first one leaves."""

import contextlib
import os
import subprocess
import sys

import pytest

from lab.cluster import Cluster, eventually
from lab.site import HostSpec, Lab

from .stories import STORY, fetch_by_name, is_joined, node_names, pulse, settle

pytestmark = [*STORY, pytest.mark.long]

SSH_PORT = 2222


@pytest.fixture(scope="module")
def lab():
    with Lab([HostSpec("cp-1"), HostSpec("cpu-1", containerd=2)], bastion=True) as lab:
        lab.hosts["cpu-1"].run(
            f"echo Port {SSH_PORT} > /etc/ssh/sshd_config.d/port.conf; systemctl restart ssh"
        )
        yield lab


@pytest.fixture(scope="module")
def cluster(lab):
    """Its key is in an SSH agent, and not in the stack."""
    cluster = Cluster(lab)
    cluster.key = None
    socket = cluster.settings["SSH_AUTH_SOCK"] = str(lab.work_dir / "agent")
    with subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL) as agent:
        try:
            eventually(lambda: os.path.exists(socket), "the SSH agent")
            cluster.run(["ssh-add", lab.private_key])
            yield cluster
        finally:
            agent.terminate()


@pytest.fixture(scope="module")
def settings(cluster):
    return {
        "pools": {
            "control": {"role": "control-plane", "nodes": cluster.nodes("cp-1")},
            "cpu": {"ssh": {"port": SSH_PORT}, "nodes": cluster.nodes("cpu-1")},
        }
    }


@contextlib.contextmanager
def tunnel(cluster):
    cluster.fetch_kubeconfig()
    with cluster.start(
        [sys.executable, "-m", "components.cli", "tunnel", "--stack", cluster.stack]
    ) as process:
        try:
            assert "is open" in process.stdout.readline()
            yield
        finally:
            process.terminate()


def test_a_wrong_host_key_stops_the_run(cluster, lab):
    nodes = cluster.nodes("cp-1")
    nodes["cp-1"]["hostKey"] = lab.hosts["cpu-1"].host_key
    cluster.configure({"pools": {"all": {"nodes": nodes}}})

    failed = cluster.up(check=False)

    assert failed.returncode != 0
    assert f"showed the host key {lab.hosts['cp-1'].host_key}" in failed.stdout
    assert lab.hosts["cp-1"].run("ls -d /var/lib/gpucluster", check=False).returncode != 0


def test_the_cluster_comes_up_on_its_own_network(cluster, lab, settings):
    cluster.configure(settings)
    cluster.up()
    cluster.fetch_kubeconfig()

    assert "refused" in cluster.kubectl("get", "nodes", check=False)
    with tunnel(cluster):
        nodes = {node["metadata"]["name"]: node for node in cluster.get("nodes")["items"]}
        assert fetch_by_name(cluster, "cp-1", "cpu-1") == "hello"
    for name, host in lab.hosts.items():
        assert {"type": "InternalIP", "address": host.address} in nodes[name]["status"]["addresses"]
        assert nodes[name]["metadata"]["annotations"]["flannel.alpha.coreos.com/public-ip"] == host.address
    runtimes = [nodes[name]["status"]["nodeInfo"]["containerRuntimeVersion"] for name in ("cp-1", "cpu-1")]
    assert [runtime.removeprefix("containerd://").lstrip("v")[0] for runtime in runtimes] == ["1", "2"]
    assert cluster.planned() == {}


def test_one_control_plane_grows_to_three(cluster, lab, settings):
    for name in ("cp-2", "cp-3"):
        lab.add(HostSpec(name))
    settings["pools"]["control"]["nodes"] |= cluster.nodes("cp-2", "cp-3")
    settings["kubernetes"] = {"apiAddress": lab.spare_address()}
    cluster.configure(settings)

    assert set(cluster.planned().values()) == {"create", "update"}
    cluster.up()

    with tunnel(cluster):
        assert node_names(cluster) == {"cp-1", "cp-2", "cp-3", "cpu-1"}
        settle(cluster)
    assert cluster.outputs()["endpoint"] == f"https://{settings['kubernetes']['apiAddress']}:6443"


def test_the_first_control_plane_leaves_only_when_it_is_retired(cluster, lab, settings):
    del settings["pools"]["control"]["nodes"]["cp-1"]
    cluster.configure(settings)

    refused = cluster.up(check=False)

    assert "list it under `retire`" in refused.stdout
    assert is_joined(lab.hosts["cp-1"])

    before = pulse(cluster, "cp-2")["cp-2"].splitlines()[:4]
    cluster.configure(settings | {"retire": ["cp-1"]})
    cluster.up()

    assert not is_joined(lab.hosts["cp-1"])
    assert pulse(cluster, "cp-2")["cp-2"].splitlines()[:4] == before
    with tunnel(cluster):
        assert node_names(cluster) == {"cp-2", "cp-3", "cpu-1"}
        # This node's kube-proxy started when cp-1 was the only way to the API.
        assert fetch_by_name(cluster, "cp-2", "cpu-1") == "hello"
    members = (
        "cd /etc/kubernetes/pki/etcd; curl -s --cacert ca.crt --cert healthcheck-client.crt"
        " --key healthcheck-client.key -d {} https://127.0.0.1:2379/v3/cluster/member/list"
    )
    listed = lab.hosts["cp-2"].run(members).stdout
    assert ("cp-1" in listed, "cp-3" in listed) == (False, True)
    assert cluster.planned() == {}
