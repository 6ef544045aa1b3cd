"""Nodes and credentials leave only when the file says so, whatever fails or is replaced on the way."""

import copy
import json

import pytest

from lab.cluster import Cluster, eventually, pod
from lab.site import HostSpec, Lab

from .stories import STORY, apply, is_joined, node_names, pulse, settle
from .tracebacks import has_traceback
from .watching import out_now
from .work import QUICK_TO_NOTICE, Work

pytestmark = STORY

WORKERS = ("w-1", "w-2", "w-3")


@pytest.fixture(scope="module")
def lab():
    with Lab([HostSpec(name) for name in ("cp-1", *WORKERS)]) as lab:
        yield lab


@pytest.fixture(scope="module")
def cluster(lab):
    return Cluster(lab)


@pytest.fixture(scope="module")
def settings(cluster):
    return {
        "kubernetes": copy.deepcopy(QUICK_TO_NOTICE),
        "pools": {
            "control": {"role": "control-plane", "nodes": cluster.nodes("cp-1")},
            "cpu": {"nodes": cluster.nodes(*WORKERS)},
        },
        "namespaces": {"vision": {"members": {"users": ["first", "second"]}}, "speech": {}},
    }


@pytest.fixture(scope="module")
def work(cluster, settings):
    apply(cluster, settings)
    cluster.fetch_kubeconfig()
    return Work(cluster, "w-1")


def without(settings, *names):
    edited = copy.deepcopy(settings)
    for name in names:
        del edited["pools"]["cpu"]["nodes"][name]
    return edited


def fetch(cluster, name, *arguments):
    file = cluster.folder / f"{name}.kubeconfig"
    cluster.gpucluster("kubeconfig", "--stack", cluster.stack, "--output", str(file), *arguments)
    return f"--kubeconfig={file}"


def may_work(cluster, *who):
    return cluster.kubectl("auth", "can-i", "create", "pods", *who, check=False).strip() == "yes"


def test_an_old_file_is_refused_at_preview_and_no_node_is_touched(cluster, settings, work):
    machine = pod("virt-launcher-db", "sleep 3600", nodeName="w-3")
    machine["metadata"]["labels"] = {"kubevirt.io": "virt-launcher"}
    cluster.apply(machine)
    cluster.configure(without(settings, *WORKERS))

    for refused in (cluster.pulumi("preview", check=False), cluster.up(check=False)):
        assert refused.returncode and not has_traceback(refused.stdout)
        assert "still has jobs default/training; volumes default/results" in refused.stdout
        assert "still has virtual machines default/virt-launcher-db" in refused.stdout

    assert node_names(cluster) == {"cp-1", *WORKERS} and not out_now(cluster)
    work.assert_unharmed()
    cluster.kubectl("delete", "pod", "virt-launcher-db")


def test_a_retired_node_waits_for_its_job_and_an_undo_returns_it(cluster, settings, work):
    retiring = without(settings, "w-1") | {"retire": ["w-1"], "maintenance": {"drainTimeout": "2s"}}

    held = apply(cluster, retiring, check=False)

    assert "w-1 still runs default/training" in held.stdout
    assert out_now(cluster) == {"w-1"}
    apply(cluster, settings)
    assert not out_now(cluster)
    work.assert_unharmed()


def test_the_plan_puts_a_lowered_guard_first_and_stops_at_a_new_name(cluster, settings):
    cluster.configure(settings | {"protect": False})
    lines = cluster.gpucluster("plan", "--stack", "lab").stdout.partition("Plan for lab: ")[2].splitlines()
    assert lines[0] == "this lowers a guard." and "protect is false" in lines[3]

    cluster.configure(settings)
    salt = cluster.file.read_text()
    cluster.pulumi("stack", "rename", "renamed", "--stack", "lab")
    refused = cluster.gpucluster("plan", "--stack", "renamed", check=False)
    cluster.pulumi("stack", "rename", "lab", "--stack", "renamed")
    cluster.file.write_text(salt)
    assert refused.returncode == 1 and "Put `gpucluster:name: lab` into the stack file" in refused.stdout


def test_no_replacement_resets_a_host(cluster, lab, settings, work):
    apply(cluster, settings | {"protect": False})
    cluster.kubectl("delete", "node", "w-3")
    settle(cluster)
    before = pulse(cluster, "cp-1", "w-1", "w-2")

    cluster.up("--replace", "**::w-1-*", "--replace", "**::w-3-leave", "--replace", "**::teardown")

    assert pulse(cluster, "cp-1", "w-1", "w-2") == before
    assert is_joined(lab.hosts["w-3"]) and cluster.planned() == {}
    work.assert_unharmed()
    lab.hosts["w-3"].run("systemctl restart kubelet")
    eventually(lambda: "w-3" in node_names(cluster), "w-3 to register")


def test_withdrawal_and_removal_hold_although_the_run_fails_on_a_node_that_is_off(cluster, lab, settings):
    old = [fetch(cluster, team, "--namespace", team) for team in ("vision", "speech")]
    second = ("--as=second", "--namespace=vision")
    assert all(may_work(cluster, who) for who in old) and may_work(cluster, *second)
    lab.hosts["w-2"].kill()
    eventually(lambda: "NotReady" in cluster.kubectl("get", "node", "w-2"), "w-2 to fall silent")
    edited = without(settings, "w-3")
    edited["namespaces"] = {"vision": {"members": {"users": ["first"]}, "generation": 1}}
    edited["pools"]["cpu"]["nodes"]["w-2"]["generation"] = 1

    failed = apply(cluster, edited, check=False)

    assert failed.returncode and "park it" in failed.stdout
    assert "Withdrawn: the kubeconfig of speech" in failed.stdout
    assert not any(may_work(cluster, who) for who in old) and not may_work(cluster, *second)
    lab.hosts["w-3"].reboot()
    lab.hosts["w-2"].start()
    status = ("status", "--stack", "lab")
    eventually(
        lambda: "w-3: it was removed" in cluster.gpucluster(*status, check=False).stdout, "w-3's try", 60
    )
    verified = cluster.gpucluster("verify", "--stack", "lab", "--no-work", check=False)
    assert "FAILED  node: w-3: it was removed" in verified.stdout
    assert "w-3" not in node_names(cluster)


def test_undoing_that_brings_back_the_node_and_the_teams_but_no_old_credential(cluster, settings, work):
    apply(cluster, settings)

    assert node_names(cluster) == {"cp-1", *WORKERS} and cluster.planned() == {}
    assert may_work(cluster, "--as=second", "--namespace=vision")
    for team in ("vision", "speech"):
        assert not may_work(cluster, f"--kubeconfig={cluster.folder / team}.kubeconfig")
        assert may_work(cluster, fetch(cluster, f"{team}-new", "--namespace", team))
    work.assert_unharmed()


def test_a_removal_that_was_cut_short_finishes_although_its_host_reboots(cluster, lab, settings):
    del settings["pools"]["cpu"]["nodes"]["w-3"]
    apply(cluster, settings, "--target", "**::edit", "--target", "**::roster")
    assert "w-3" not in node_names(cluster) and is_joined(lab.hosts["w-3"])
    lab.hosts["w-3"].reboot()

    cluster.up()

    assert "w-3" not in node_names(cluster) and not is_joined(lab.hosts["w-3"])
    assert cluster.planned() == {}


def test_one_edit_withdraws_the_admin_kubeconfig_for_good(cluster, lab, settings):
    old, before = fetch(cluster, "old-admin"), copy.deepcopy(settings)
    settings["kubernetes"]["adminGeneration"] = 1
    settings["namespaces"]["speech"] = {"quota": {"cpu": "4"}}
    cluster.configure(settings)

    assert "withdraws every earlier admin" in cluster.gpucluster("plan", "--stack", "lab").stdout
    assert may_work(cluster, old)
    cluster.up()

    cluster.fetch_kubeconfig()
    assert may_work(cluster) and not may_work(cluster, old)
    cluster.kubectl("logs", "training")
    lab.hosts["cp-1"].run("kubectl --kubeconfig=/etc/kubernetes/admin.conf get secrets")
    assert "0 was withdrawn, and stays so" in apply(cluster, before, check=False).stdout
    state = json.dumps(json.loads(cluster.pulumi("stack", "export", "--show-secrets").stdout))
    assert "lab-admin" in state and "lab-run" not in state


def test_a_retired_node_leaves_once_its_job_has_ended(cluster, lab, settings, work):
    work.finish()

    apply(cluster, without(settings, "w-1") | {"retire": ["w-1"]})

    assert node_names(cluster) == {"cp-1", "w-2"} and not is_joined(lab.hosts["w-1"])
    assert lab.hosts["w-1"].run("cat /opt/local-path-provisioner/*/log").stdout == "begun\n"
    assert cluster.planned() == {}
