"""A renewal on a control plane that also runs HAMi's scheduler."""

import json

import pytest

from components.agent.actions import certificates
from components.agent.core.errors import Refusal
from components.agent.core.record import KUBELET_CONF
from components.agent.kubernetes.api import Answer, Endpoint

from ..fake_api import FakeApi
from ..fake_host import FakeHost

CTR = "ctr --namespace k8s.io"
DAY = 24 * 3600
SPEC = {"node": {"name": "cp-1", "address": "192.0.2.11"}, "certificates": {"renewWithinSeconds": 30 * DAY}}
READERS = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"]


def labels(container, pod, namespace="kube-system"):
    return {
        f'labels."io.kubernetes.container.name"=={container}',
        f'labels."io.kubernetes.pod.name"=={pod}',
        f'labels."io.kubernetes.pod.namespace"=={namespace}',
    }


class ControlPlane(FakeHost):
    """Its `ctr` applies the filters, and its kubelet restarts every container that is not `broken`."""

    def __init__(self, root):
        super().__init__(root, {KUBELET_CONF: ""})
        self.containers = {name: labels(name, f"{name}-cp-1") for name in ("etcd", *READERS)}
        self.containers["HAMi"] = labels("kube-scheduler", "hami-scheduler-5d8f7")
        self.containers["a-team's"] = labels("kube-apiserver", "kube-apiserver-cp-1", "research")
        self.stopped, self.broken = [], set()

    def expires_in(self, days):
        report = {"certificates": [{"residualTime": days * DAY}]}
        self.answer("kubeadm certs check-expiration", json.dumps(report))

    def attempt(self, *argv, **options):
        if argv[3:5] == ("containers", "list"):
            filters = [set(text.split(",")) for text in argv[6:]]
            found = [name for name, has in self.containers.items() if any(f <= has for f in filters)]
            self.answer(f"{CTR} containers list", "\n".join(found))
        elif argv[3:5] == ("tasks", "kill"):
            self._stop(argv[-1])
        self.answer(f"{CTR} tasks list", "\n".join(self.containers))
        return super().attempt(*argv, **options)

    def _stop(self, name):
        self.stopped.append(name)
        its_labels = self.containers.pop(name)
        if name not in self.broken:
            self.containers[f"{name}-again"] = its_labels


@pytest.fixture
def host(tmp_path, monkeypatch):
    api = FakeApi("cp-1", "1.36.5", "first")

    def ask(_, method, path, body=None):
        return Answer(200, "ok") if path == "/readyz" else api.ask(method, path, body)

    monkeypatch.setattr(Endpoint, "ask", ask)
    return ControlPlane(tmp_path)


def test_a_renewal_restarts_the_control_planes_own_containers_and_no_namesake(host):
    host.expires_in(29)

    certificates.renew_if_due(host, SPEC)

    assert host.stopped == READERS


def test_certificates_that_are_not_due_restart_nothing(host):
    host.expires_in(31)

    certificates.renew_if_due(host, SPEC)

    assert host.stopped == []


def test_a_scheduler_that_does_not_start_fails_the_renewal_though_hamis_runs(host):
    host.expires_in(29)
    host.broken.add("kube-scheduler")

    with pytest.raises(Refusal, match="kube-scheduler did not start with its new certificates"):
        certificates.renew_if_due(host, SPEC)
