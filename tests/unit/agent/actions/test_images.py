import pytest

from components.agent.actions.images import pull_ahead, pull_for_an_upgrade
from components.agent.core.record import PERMIT_PATH, Record

from ..fake_host import FakeHost


def pulls(host, role):
    spec = {
        "node": {"role": role},
        "containerd": {"pauseImage": "registry.example.com:5000/k8s/pause:3.10"},
        "kubernetes": {"version": "1.34.3"},
    }
    pull_ahead(host, spec, Record(authority="ours"))
    return [command.split()[-1].removeprefix("registry.example.com:5000/k8s/") for command in host.commands]


@pytest.fixture
def host(tmp_path):
    return FakeHost(tmp_path)


def test_a_worker_pulls_what_every_node_runs_and_a_failure_stops_nothing(host):
    host.answer("systemd-run", status=1)

    assert pulls(host, "worker") == ["pause:3.10", "kube-proxy:v1.34.3"]


def test_a_control_plane_that_joins_pulls_its_own_parts_too(host):
    assert "kube-apiserver:v1.34.3" in pulls(host, "control-plane")


def test_the_first_control_plane_leaves_it_to_kubeadm(host):
    host.write(PERMIT_PATH, "ours")

    assert pulls(host, "control-plane") == []


def test_the_pull_takes_the_sites_proxy(host):
    host.proxy = {"HTTPS_PROXY": "http://proxy.example.com:3128"}

    pulls(host, "worker")

    assert "--setenv=HTTPS_PROXY" in host.commands[0]


@pytest.mark.parametrize(("status", "pulled"), [(0, 4), (1, 1)])
def test_an_upgrade_pulls_what_the_host_lacks_and_gives_up_at_the_first_failure(host, status, pulled):
    host.answer("ctr --namespace k8s.io images list", "r.example.com/pause:3.10\n")
    host.answer("ctr --namespace k8s.io images pull", status=status)
    spec = {"node": {"role": "control-plane"}, "containerd": {"pauseImage": "r.example.com/pause:3.10"}}

    pull_for_an_upgrade(host, spec | {"kubernetes": {"version": "1.34.3"}}, {})

    assert [command.endswith(":v1.34.3") for command in host.commands[1:]] == [True] * pulled


@pytest.mark.parametrize(("downloaded", "pulls_etcd"), [("1.34.3-1.1", True), ("1.34.30-1.1", False)])
def test_a_control_plane_pulls_the_etcd_that_the_downloaded_kubeadm_names(host, downloaded, pulls_etcd):
    host.write(f"/var/cache/apt/archives/kubeadm_{downloaded}_amd64.deb", "")
    unpacked = "/var/lib/gpucluster/next-kubeadm"
    host.answer("dpkg-deb --extract", effect=lambda *_: host.write(f"{unpacked}/usr/bin/kubeadm", ""))
    host.answer(f"{unpacked}/usr/bin/kubeadm config images list", "r.example.com/etcd:3.6.5-0\n")
    spec = {
        "node": {"role": "control-plane"},
        "containerd": {"pauseImage": "r.example.com/pause:3.10"},
        "kubernetes": {"version": "1.34.3", "repository": {}},
    }

    pull_for_an_upgrade(host, spec, {"kubeadm": {}})

    assert host.commands[-1].endswith("r.example.com/etcd:3.6.5-0") is pulls_etcd
    assert not host.exists(unpacked) and not any(command.startswith("apt") for command in host.commands)
