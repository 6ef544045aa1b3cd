"""A control plane whose API server works only without the mistyped flag."""

import json
import shutil

import pytest

from components.agent import main
from components.agent.actions.rolling import RollingChange
from components.agent.core.errors import Refusal
from components.agent.core.record import KUBELET_CONF, load_record
from components.agent.core.runner import Runner
from components.agent.kubernetes import control_plane, rollback
from components.agent.kubernetes.api import Answer, Endpoint
from components.agent.shared.digest import digest

from ..actions.test_rolling import BOOT_ID
from ..fake_api import FakeApi
from ..fake_host import FakeHost

MANIFEST, ADDRESS = "/etc/kubernetes/manifests/kube-apiserver.yaml", "192.0.2.11"
GOOD, MISTYPED = "max-requests-inflight", "max-request-inflight"
ENABLED = "/etc/systemd/system/multi-user.target.wants/gpucluster-rollback.service"


class PowerCut(BaseException):
    pass


def spec_with(flag):
    return {
        "node": {"name": "cp-1", "address": ADDRESS},
        "maintenance": {"maxUnavailable": 1},
        "plainLabels": {},
        "firstLabels": {},
        "modeLabels": {},
        "registration": {},
        "kubeadm": {"apiServer": {"certSANs": [], "flag": flag}},
        "kubeProxy": {},
    }


def runner_for(host, generation=0):
    node = {"generation": generation, "mayReboot": True, "role": "control-plane"}
    return Runner(host, {"node": node, "kubernetes": {"version": "1.36.5"}}, load_record(host), [])


def up(host, flag, cut_the_power=False, generation=0):
    def kubeadm(_):
        host.write(MANIFEST, flag)
        if cut_the_power:
            raise PowerCut

    host.answer("kubeadm init phase control-plane", effect=kubeadm)
    runner = runner_for(host, generation)
    RollingChange(host, spec_with(flag), runner.record, runner).run()


@pytest.fixture
def host(tmp_path, monkeypatch):
    host = FakeHost(tmp_path, {BOOT_ID: "first", MANIFEST: GOOD})
    host.api = FakeApi("cp-1", "1.36.5", "first")

    def ask(_, method, path, body=None):
        if host.read(MANIFEST) == MISTYPED:
            return Answer(0, "connection refused")
        if "/pods/" in path:
            metadata = {"annotations": {"kubernetes.io/config.hash": digest(host.read(MANIFEST))}}
            status = {"conditions": [{"type": "Ready", "status": "True"}]}
            return Answer(200, json.dumps({"metadata": metadata, "status": status}))
        return Answer(200, "ok") if path == "/readyz" else host.api.ask(method, path, body)

    monkeypatch.setattr(Endpoint, "ask", ask)
    runner_for(host).prepare()
    record = load_record(host)
    record.phase, record.node, record.control_plane = "member", "cp-1", control_plane.digests(spec_with(GOOD))
    record.save(host)
    host.write(KUBELET_CONF, "")
    return host


def cut_short(host, flag=MISTYPED):
    with pytest.raises(PowerCut):
        up(host, flag, cut_the_power=True)
    shutil.rmtree(host.path("/run"))


def test_a_failed_change_puts_the_earlier_files_back(host):
    with pytest.raises(Refusal, match=r"kube-apiserver did not come back.*\n.*earlier files were put back"):
        up(host, MISTYPED)

    assert host.read(MANIFEST) == GOOD
    assert not host.path(ENABLED).is_symlink()


@pytest.mark.parametrize("pod", ["kube-controller-manager", "kube-scheduler"])
def test_a_change_of_the_api_server_ends_when_the_pods_that_lost_it_run_again(host, pod):
    host.write(control_plane.manifest_of(pod), "unchanged")
    host.answer("ctr --namespace k8s.io containers list", "exited\nrestarted\n")
    tasks = "ctr --namespace k8s.io tasks list"
    host.answer(tasks, "api\n", effect=lambda _: host.answer(tasks, "api\nrestarted\n"))

    up(host, "another that works")

    assert len([command for command in host.commands if command.startswith(tasks)]) == 2
    assert host.read(MANIFEST) == "another that works"


def test_the_scheduler_of_an_add_on_is_not_taken_for_the_control_planes(host):
    host.write(control_plane.manifest_of("kube-scheduler"), "unchanged")
    listing = "ctr --namespace k8s.io containers list --quiet "
    of_that_name = """'labels."io.kubernetes.container.name"==kube-scheduler'"""
    host.answer(listing + of_that_name, "hami\n")
    host.answer("ctr --namespace k8s.io tasks list", "hami\n")

    with pytest.raises(Refusal, match="kube-scheduler did not start again"):
        up(host, "another that works")


def test_a_change_that_keeps_the_controllers_from_starting_is_put_back(host):
    host.write(control_plane.manifest_of("kube-controller-manager"), "unchanged")

    with pytest.raises(Refusal, match=r"kube-controller-manager did not start again.*\n.*were put back"):
        up(host, "another that works")

    assert host.read(MANIFEST) == GOOD


def test_the_boot_after_a_power_cut_puts_them_back(host, monkeypatch):
    cut_short(host)
    monkeypatch.setattr(main, "Host", lambda **_: host)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("signal.alarm", lambda _: 0)

    command = host.read(ENABLED).partition("ExecStart=")[2].split()

    assert main.main(command[1:]) == 0
    assert host.read(MANIFEST) == GOOD


@pytest.mark.parametrize("flag", [MISTYPED, "another that works"])
def test_undoing_an_edit_that_was_cut_short_mends_the_control_plane(host, flag):
    cut_short(host, flag)

    up(host, GOOD)

    assert (host.read(MANIFEST), host.api.slots, load_record(host).outage) == (GOOD, {}, {})


@pytest.mark.parametrize(("outage", "generation"), [("restarting", 0), (None, 1)])
def test_a_dead_api_server_with_no_saved_files_is_written_anew(host, outage, generation):
    """As the last release left it, or as an edit by hand does."""
    record = load_record(host)
    record.outage = {"stage": outage, "before": {"ready": True, "offered": []}} if outage else {}
    record.save(host)
    host.write(MANIFEST, MISTYPED)

    up(host, GOOD, generation=generation)

    assert host.read(MANIFEST) == GOOD


def test_a_healthy_control_plane_with_no_edit_runs_no_kubeadm(host):
    up(host, GOOD, generation=1)

    assert not [command for command in host.commands if command.startswith("kubeadm")]


@pytest.mark.parametrize(("written", "stays"), [("upgraded", "upgraded"), (MISTYPED, GOOD)])
def test_an_upgrade_that_was_cut_short_goes_back_only_if_the_api_is_dead(host, written, stays):
    with pytest.raises(PowerCut), rollback.guarded(host, [MANIFEST], ADDRESS, keep_if_ready=True):
        host.write(MANIFEST, written)
        raise PowerCut

    rollback.recover(host)

    assert host.read(MANIFEST) == stays
