import random
from unittest.mock import Mock

import pytest

from components.nodes.node_metadata import CONTROL_PLANE_TAINT, ROLE_LABEL, SSH_ANNOTATION
from components.nodes.tasks import TaskFailed, verify
from components.nodes.tasks.labels import patch_for
from components.nodes.tasks.probes import outcome_of
from components.nodes.tasks.standing import SOME, shortfalls
from components.nodes.transport.retry import can_heal, hint


def node(name, address="192.0.2.21", role="worker", ready="True", **allocatable):
    return {
        "metadata": {
            "name": name,
            "resourceVersion": "1",
            "labels": {ROLE_LABEL: role},
            "annotations": {SSH_ANNOTATION: f"{name}.example.com:22"},
        },
        "spec": {},
        "status": {
            "addresses": [{"type": "InternalIP", "address": address}],
            "conditions": [{"type": "Ready", "status": ready}],
            "allocatable": {"cpu": "8", **allocatable},
        },
    }


@pytest.mark.parametrize("seed", range(30))
def test_labels_and_taints_converge_and_spare_those_of_others(seed):
    choose, live = random.Random(seed), node("a")
    foreign = {"key": "theirs", "effect": "NoExecute", "timeAdded": "then"}
    live["spec"]["taints"] = [foreign, {"key": CONTROL_PLANE_TAINT, "effect": "NoSchedule"}]
    for _ in range(4):
        labels = {key: choose.choice(["", "x"]) for key in choose.sample("abc", choose.randrange(4))}
        keys = sorted(choose.sample("abc", choose.randrange(4)))
        taints = [{"key": key, "effect": "NoSchedule", "value": choose.choice("12")} for key in keys]
        wanted = {"labels": labels, "taints": taints, "ssh": "a:22"}

        if change := patch_for(live, wanted):
            for part in ("labels", "annotations"):
                merged = live["metadata"][part] | change["metadata"][part]
                live["metadata"][part] = {key: value for key, value in merged.items() if value is not None}
            live["spec"] = change["spec"]

        assert live["metadata"]["labels"] == labels | {ROLE_LABEL: "worker"}
        assert sorted(live["spec"]["taints"], key=lambda taint: taint["key"]) == [*taints, foreign]
        assert patch_for(live, wanted) is None


def test_verification_prints_what_was_promised_and_what_is_offered():
    nodes = [
        node("good", **{"rdma/hca": "1k", "nvidia.com/gpu": "0"}),
        node("misnamed", **{"nvidia.com/TU104GL_TESLA_T4": "2"}),
        node("two-owners", **{"nvidia.com/gpu": "8"}),
        node("down", ready="Unknown"),
    ]
    promised = {
        "good": {"rdma/hca": 1000, "nvidia.com/gpu": 0},
        "misnamed": {"nvidia.com/TU104GL_T4": 2},
        "two-owners": {"nvidia.com/gpu": 0},
        "down": {},
        "absent": {},
    }
    assert dict(shortfalls(nodes, promised)) == {
        "misnamed": "should offer 2 nvidia.com/TU104GL_T4, but offers 2 nvidia.com/TU104GL_TESLA_T4",
        "two-owners": "should offer 0 nvidia.com/gpu, but offers 8 nvidia.com/gpu",
        "down": "is not Ready",
        "absent": "is not Ready",
    }


def test_an_uncounted_resource_must_be_there():
    nodes = [node("some", **{"a/b": "3"}), node("none", **{"a/b": "0"})]
    found = shortfalls(nodes, {name: {"a/b": SOME} for name in ("some", "none")})
    assert dict(found) == {"none": "should offer some a/b, but offers 0 a/b"}


def test_a_failed_verification_shows_the_image_that_cannot_be_pulled(monkeypatch):
    waiting = {"reason": "ImagePullBackOff", "message": "driver:470.57.02-ubuntu22.04: not found"}
    pod = {
        "metadata": {"name": "driver-x", "namespace": "gpu-operator"},
        "status": {"containerStatuses": [{"state": {"waiting": waiting}}]},
    }
    api = Mock(get=lambda *_, **__: {"items": [pod]}, items=lambda _: [node("a")])
    monkeypatch.setattr(verify, "ApiClient", lambda _: api)
    monkeypatch.setattr(verify, "_NODE_PATIENCE", -1)

    with pytest.raises(
        TaskFailed, match=r"gpu-operator/driver-x: ImagePullBackOff driver:470\.57\.02-ubuntu"
    ):
        verify.verify({"nodes": {"a": {"nvidia.com/gpu": 1}}}, {"kubeconfig": ""})


REBOOT = 'Process exited with status 75: running "x":\n'
REFUSAL = 'Process exited with status 1: running "x":\nProcess exited with status 75:'
CUT = "wait: remote command exited without exit status or exit signal"
DIAL = "after 10 failed attempts: dial tcp 192.0.2.1:22: connect: connection refused"


@pytest.mark.parametrize(
    ("errors", "again"),
    [
        ([REBOOT], True),
        ([CUT], True),
        ([DIAL, DIAL, REBOOT], True),
        ([DIAL], False),
        ([REFUSAL], False),
        ([REFUSAL, DIAL, REBOOT], False),
        ([CUT] * 6, False),
    ],
)
def test_only_what_can_heal_is_retried(errors, again):
    assert can_heal(errors) is again


def test_a_refused_key_is_not_called_a_silent_host():
    assert "ssh-add" in hint("after 10 failed attempts: ssh: handshake failed: ssh: unable to authenticate")
    assert hint(REFUSAL) is None


@pytest.mark.parametrize(
    ("phase", "state", "outcome"),
    [
        ("Pending", None, None),
        ("Running", {"running": {}}, None),
        ("Running", {"terminated": {"exitCode": 0}}, True),
        ("Running", {"terminated": {"exitCode": 1}}, False),
        ("Failed", None, False),
    ],
)
def test_a_probe_ends_with_its_container(phase, state, outcome):
    status = {"phase": phase} | ({"containerStatuses": [{"state": state}]} if state else {})
    assert outcome_of(status) is outcome
