import json

import pytest

from components.agent.core.errors import Refusal
from components.agent.kubernetes import control_plane
from components.agent.kubernetes.api import Answer, Endpoint

from ..fake_host import FakeHost

NODE = {"name": "cp-1", "address": "192.0.2.11"}


def control_plane_with(tmp_path, monkeypatch, in_the_api, ready="True", status=0):
    def mirror(_, method, path):
        name = path.rpartition("/")[2].removesuffix("-cp-1")
        found = {
            "metadata": {"annotations": {"kubernetes.io/config.hash": f"{in_the_api}-{name}"}},
            "status": {"conditions": [{"type": "Ready", "status": ready}]},
        }
        return Answer(200, json.dumps(found))

    names = ("etcd", "kube-apiserver")
    host = FakeHost(tmp_path, {f"/etc/kubernetes/manifests/{name}.yaml": "" for name in names})
    host.answer("kubectl", json.dumps({"items": [{"metadata": {"uid": f"new-{n}"}} for n in names]}), status)
    monkeypatch.setattr(Endpoint, "ask", mirror)
    return host


def test_a_control_plane_returns_when_the_pods_of_its_new_kubelet_are_ready(tmp_path, monkeypatch):
    host = control_plane_with(tmp_path, monkeypatch, "new")

    control_plane.await_static_pods(host, NODE)

    assert len(host.commands) == 1


@pytest.mark.parametrize("state", [("old", "True", 0), ("new", "False", 0), ("new", "True", 1)])
def test_it_stays_out_while_its_pods_are_about_to_be_replaced_or_unknown(tmp_path, monkeypatch, state):
    with pytest.raises(Refusal, match="does not report etcd and kube-apiserver as ready"):
        control_plane.await_static_pods(control_plane_with(tmp_path, monkeypatch, *state), NODE)


def test_it_stays_out_while_the_kubelet_holds_its_controllers_back(tmp_path, monkeypatch):
    host = control_plane_with(tmp_path, monkeypatch, "new")
    host.write(control_plane.manifest_of("kube-controller-manager"), "")

    with pytest.raises(Refusal, match="kube-controller-manager did not start again"):
        control_plane.await_static_pods(host, NODE)
