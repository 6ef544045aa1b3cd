"""Runs that are cancelled, cut off or killed midway, and the edits that are then undone."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from components.agent.kubernetes.heartbeat import ANNOTATION
from components.agent.kubernetes.slots import NAME as SLOTS
from components.agent.kubernetes.slots import Slot
from lab.cluster import Cluster, eventually, pod
from lab.site import HostSpec, Lab, why_no_lab
from lab.site.settings import merged

from .runs import kill, output, start_up
from .stories import apply, pulse
from .watching import history, order_out, out_now

# No story: each test leaves the cluster as it found it.
pytestmark = [pytest.mark.long, pytest.mark.skipif(bool(why_no_lab()), reason=f"no lab: {why_no_lab()}")]

WORKERS = ("w-1", "w-2")
DRAINS = {"pools": {"cpu": {"kubelet": {"cpuManagerPolicy": "static", "systemReserved": {"cpu": "500m"}}}}}
MISTYPED = "max-request-inflight"
API_SERVER = "/etc/kubernetes/manifests/kube-apiserver.yaml"
CONTROLLERS = "/etc/kubernetes/manifests/kube-controller-manager.yaml"
WATCH_FOR_A_TOKEN = "until cat /run/gpucluster/join-token 2>/dev/null; do sleep 0.3; done"
SILENCE_SESSIONS = r"""
    ports=$(ss -Htn state established '( sport = :22 )' | sed -E 's/ *$//; s/.*://')
    test -n "$ports"
    for port in $ports; do
        iptables -I INPUT -p tcp --dport 22 --sport $port -j DROP
        iptables -I OUTPUT -p tcp --sport 22 --dport $port -j DROP
    done
"""


@pytest.fixture(scope="module")
def cluster():
    with Lab([HostSpec(name) for name in ("cp-1", *WORKERS)]) as lab:
        yield Cluster(lab)


@pytest.fixture(scope="module")
def settings(cluster):
    return {
        "pools": {
            "control": {"role": "control-plane", "nodes": cluster.nodes("cp-1")},
            "cpu": {"nodes": cluster.nodes(*WORKERS)},
        },
        "namespaces": {"team": {"quota": {"cpu": "4"}}},
        "maintenance": {"whenBusy": "wait"},
    }


@pytest.fixture(scope="module", autouse=True)
def token(cluster, settings):
    """Builds the cluster, with a job on each worker. Gives the token with which w-1 joined."""
    with ThreadPoolExecutor() as pool:
        watch = pool.submit(cluster.lab.hosts["w-1"].run, f"timeout 240 sh -c '{WATCH_FOR_A_TOKEN}'")
        apply(cluster, settings)
    cluster.fetch_kubeconfig()
    cluster.apply(*(pod(f"job-{name}", "sleep 1d", nodeName=name, restartPolicy="Never") for name in WORKERS))
    eventually(lambda: len(jobs(cluster)) == 2, "the jobs")
    return watch.result().stdout


def jobs(cluster):
    running = cluster.get("pods", "--field-selector=status.phase=Running")["items"]
    return {found["status"]["containerStatuses"][0]["containerID"] for found in running}


def slots(cluster):
    return cluster.get("configmap", SLOTS, "--namespace=kube-system").get("data", {})


def services(cluster):
    """The workers' boots, kubelets and containerds."""
    return {name: text.split()[:3] for name, text in pulse(cluster, *WORKERS).items()}


def log_of(cluster, name):
    return cluster.lab.hosts[name].run("cat /var/log/gpucluster.log").stdout


@contextmanager
def running(cluster, settings, until, what):
    """An `up` that has come this far. What is left of it after the block is killed."""
    cluster.configure(settings)
    process = start_up(cluster)
    try:
        eventually(lambda: process.poll() is not None or until(), what, 120)
        assert process.poll() is None
        yield process
    finally:
        kill(process)
        print(output(cluster))
        cluster.pulumi("cancel", "--yes", check=False)


def a_rolling_drain(cluster, settings):
    """One worker waits for its job, and the other for that worker."""

    def both_wait():
        logs = "".join(log_of(cluster, name) for name in WORKERS)
        return "draining: " in logs and "waiting for w-" in logs

    for name in WORKERS:
        cluster.lab.hosts[name].run(": > /var/log/gpucluster.log")
    return running(cluster, merged(settings, DRAINS), both_wait, "the drain")


def test_a_join_token_ends_with_its_join(cluster, token):
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token}}
    answer = json.loads(cluster.kubectl("create", "-f", "-", "--output=json", input=json.dumps(review)))

    assert len(token) == 23
    assert not answer["status"].get("authenticated")
    assert "bootstrap-token" not in cluster.kubectl("get", "secrets", "--namespace=kube-system")
    search = "grep -rlsFf - /etc /var/lib/gpucluster /var/lib/kubelet /var/log /run/gpucluster /home /tmp"
    assert cluster.lab.hosts["w-1"].run(search, input=token, check=False).stdout == ""
    assert token not in cluster.console + cluster.pulumi("stack", "export", "--show-secrets").stdout


def test_a_node_changes_its_own_slot_and_nothing_else(cluster):
    def patch_from(name, change):
        kubectl = "kubectl --kubeconfig=/etc/kubernetes/kubelet.conf --namespace=kube-system"
        command = f"{kubectl} patch configmap {SLOTS} --type=merge --patch-file=/dev/stdin"
        return cluster.lab.hosts[name].run(command, input=json.dumps(change), check=False).stderr

    slot = str(Slot("a test", 0, control_plane=False))
    assert patch_from("w-1", {"data": {"w-1": slot}}) == ""
    try:
        for change in (
            {"data": {"w-1": None}},
            {"data": {"w-1": str(Slot("another", 0, control_plane=False))}},
            {"data": {"w-2": slot, "w-3": slot}},
            {"data": None},
            {"metadata": {"annotations": {ANNOTATION: "run 1"}}},
            {"immutable": True},
        ):
            assert "A node may change only its own maintenance slot" in patch_from("cp-1", change), change
        assert slots(cluster) == {"w-1": slot}
    finally:
        assert patch_from("w-1", {"data": {"w-1": None}}) == ""


def test_after_one_ctrl_c_no_node_begins_and_the_cordoned_one_returns(cluster, settings):
    before = jobs(cluster), services(cluster)

    with history(cluster, "nodes") as states, a_rolling_drain(cluster, settings) as process:
        [first] = out_now(cluster)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(45) != 0

    assert order_out(states) == [first]
    assert (out_now(cluster), slots(cluster)) == (set(), {})
    assert f"Out of service now: {first}." in output(cluster)
    assert all("the run was cancelled" in log_of(cluster, name) for name in WORKERS)
    assert (jobs(cluster), services(cluster)) == before


def test_an_undo_displaces_the_agents_of_a_run_that_was_cut_off(cluster, settings):
    before = jobs(cluster), services(cluster)

    with history(cluster, "nodes") as states, history(cluster, "secrets") as secrets:
        with a_rolling_drain(cluster, settings):
            [first] = out_now(cluster)
            for name in WORKERS:
                cluster.lab.hosts[name].run(f"set -e; {SILENCE_SESSIONS}")
        apply(cluster, settings)

    assert order_out(states) == [first]
    assert (out_now(cluster), slots(cluster)) == (set(), {})
    assert all("a newer run has" in log_of(cluster, name) for name in WORKERS)
    assert (jobs(cluster), services(cluster)) == before
    assert "bootstrap.kubernetes.io/token" not in {found["type"] for state in secrets for found in state}


def test_undoing_a_killed_update_of_an_add_on_and_an_object_takes_all_of_it_back(cluster, settings):
    def objects():
        add_on = cluster.get("deployments,configmaps", "--namespace=local-path-storage")["items"]
        quotas = cluster.get("resourcequotas", "--namespace=team")["items"]
        return {item["metadata"]["name"]: item.get("spec") for item in add_on + quotas}

    def have_begun():
        found = json.dumps(objects())
        return all(text in found for text in ("absent", "renamed", '"requests.cpu": "9"'))

    host, before = cluster.lab.hosts["cp-1"], objects()
    edit = {
        "addons": {"localPath": {"values": {"image": {"tag": "absent"}, "configmap": {"name": "renamed"}}}},
        "namespaces": {"team": {"quota": {"cpu": "9"}}},
    }
    # Pulumi then waits for the quota's status, as it does for KubeVirt's.
    host.run(f"mv {CONTROLLERS} /root")
    try:
        eventually(lambda: host.run("pgrep ^kube-controller", check=False).returncode, "its end", 60)
        with running(cluster, settings | edit, have_begun, "the updates"):
            pass
    finally:
        host.run(f"mv /root/kube-controller-manager.yaml {CONTROLLERS}")

    apply(cluster, settings)

    assert objects() == before


def test_a_mistyped_flag_and_a_power_cut_are_mended_by_the_boot_and_the_undo(cluster, settings):
    host, before = cluster.lab.hosts["cp-1"], jobs(cluster)
    flag = {"apiServer": {"extraArgs": [{"name": MISTYPED, "value": "800"}]}}

    def answers():
        return cluster.kubectl("get", "--raw=/readyz", "--request-timeout=3s", check=False) == "ok"

    def is_down():
        return MISTYPED in host.run(f"cat {API_SERVER}").stdout and not answers()

    with running(cluster, settings | {"kubernetes": {"patches": {"cluster": flag}}}, is_down, "the outage"):
        host.kill()
    host.start()

    eventually(answers, "the API to return with no run", 120)
    assert list(slots(cluster)) == ["cp-1"]

    apply(cluster, settings)

    assert MISTYPED not in host.run(f"cat {API_SERVER}").stdout
    assert (slots(cluster), jobs(cluster)) == ({}, before)
    assert host.run("ls /etc/systemd/system /var/lib/gpucluster | grep rollback", check=False).stdout == ""
    assert cluster.planned() == {}
