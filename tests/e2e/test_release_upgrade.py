"""A cluster that the last release built, with work on it, comes under today's program."""

import json
import subprocess
import sys

import pytest

from lab.cluster import Cluster, eventually, pod
from lab.project import CHECKOUT
from lab.site import HostSpec, Lab
from lab.site.settings import merged

from . import released
from .stories import STORY, settle
from .watching import history, order_out

pytestmark = STORY

TEAM, H100 = "research", "nvidia.com/GH100_H100_SXM5_80GB"
AS_TEAM = "--kubeconfig=team.kubeconfig"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return released.unpack(tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="module")
def cluster(release):
    with Lab([HostSpec("cp-1"), HostSpec("l40s-1", "l40s"), HostSpec("h100-1", "hgx-h100")]) as lab:
        cluster = Cluster(lab)
        cluster.install(release)
        cluster.use_own_home()
        cluster.settings["GPUCLUSTER_BACKUP_PASSPHRASE"] = "of the backup"
        yield cluster


@pytest.fixture(scope="module")
def settings(cluster, release):
    return released.lab_settings(cluster, release) | {
        "pools": {
            "control": {"role": "control-plane", "nodes": cluster.nodes("cp-1", with_keys=False)},
            "l40s": {
                "gpu": {"device": "l40s", "count": 2, "mode": "hami"},
                "nodes": cluster.nodes("l40s-1", with_keys=False),
            },
            "h100": {
                "gpu": {"device": "10de:2330", "count": 8, "mode": "passthrough"},
                "nodes": cluster.nodes("h100-1"),
            },
        },
        "namespaces": {TEAM: {"quota": {"gpus": {"l40s": 2, "h100": 8}}}},
    }


@pytest.fixture(scope="module")
def before():
    """What the release left."""
    return {}


def start_work(cluster):
    """A job with a GPU and a volume, and a pod that holds a card as a VM's launcher does."""
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    script = "echo started >> /data/log; exec sleep 1d"
    training = pod("training", script, {"nvidia.com/gpu": 1}, restartPolicy="Never", volumes=volumes)
    training["spec"]["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    template = {"metadata": {"labels": {"app": "training"}}, "spec": training["spec"]}
    objects = [
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": claim},
        {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": "training"},
            "spec": {"backoffLimit": 0, "template": template},
        },
        pod("machine", "exec sleep 1d", {H100: 1}),
    ]
    # The release's `up` ends before HAMi's webhook answers, and a pod that passes it by fails.
    trial = (AS_TEAM, "create", "--dry-run=server", "--output=jsonpath={.spec.schedulerName}", "-f", "-")
    eventually(lambda: "hami" in cluster.kubectl(*trial, input=json.dumps(training)), "HAMi's webhook")
    for item in objects:
        cluster.kubectl(AS_TEAM, "create", "-f", "-", input=json.dumps(item))
    try:
        eventually(lambda: len(work(cluster)) == 2, "the team's pods to run", 120)
    finally:
        print(cluster.kubectl("get", "events", f"--namespace={TEAM}"))


def work(cluster):
    """The team's running containers. A restart or an eviction gives other ids."""
    return {
        found["metadata"]["name"]: found["status"]["containerStatuses"][0]["containerID"]
        for found in cluster.get("pods", f"--namespace={TEAM}")["items"]
        if found["status"]["phase"] == "Running"
    }


def seen_by_the_job(cluster):
    return cluster.kubectl(AS_TEAM, "exec", "job/training", "--", "sh", "-c", "cat /data/log; nvidia-smi -L")


def boot_ids(cluster):
    hosts = cluster.lab.hosts
    return {name: host.run("cat /proc/sys/kernel/random/boot_id").stdout for name, host in hosts.items()}


def gpu_hosts_devices(cluster):
    """The release also ran virt-handler on the control plane, where no VM could use its /dev/kvm."""
    return {name: cluster.devices(name) for name in cluster.lab.hosts if name != "cp-1"}


def uids(cluster):
    found = cluster.get("nodes,namespaces,persistentvolumes,storageclasses")["items"]
    return {(item["kind"], item["metadata"]["name"], item["metadata"]["uid"]) for item in found}


def lost(old, new, path=""):
    """The outputs that have gone or changed. New keys are fine."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [entry for key in old for entry in lost(old[key], new.get(key), f"{path}.{key}")]
    return [] if old == new else [f"{path}: {old!r} became {new!r}"]


def test_the_release_builds_a_cluster_and_a_team_starts_work(cluster, settings, before):
    cluster.write(settings)
    cluster.up()
    cluster.fetch_kubeconfig()
    cluster.gpucluster("kubeconfig", "--namespace", TEAM, "--output", "team.kubeconfig")
    start_work(cluster)
    settle(cluster)
    cluster.kubectl("create", "secret", "generic", "before", "--from-literal=key=value")
    cluster.gpucluster("backup", "--output", "released.age")

    before.update(work=work(cluster), job=seen_by_the_job(cluster), outputs=cluster.outputs())
    before.update(boots=boot_ids(cluster), uids=uids(cluster))
    before["devices"] = gpu_hosts_devices(cluster)
    assert before["job"].startswith("started\n") and before["job"].count("L40S") == 1


def test_todays_program_plans_no_replacement_drain_or_reboot(cluster, settings):
    cluster.install(CHECKOUT)
    cluster.write(merged(cluster.lab.stack_settings(), settings))

    # The changelog's step for hosts without a `hostKey`.
    assert "gpucluster trust" in cluster.pulumi("preview", check=False).stdout
    cluster.gpucluster("trust")

    # Not `planned()`, which keeps one step for each name.
    steps = cluster.preview_steps()
    assert [step["urn"] for step in steps if "replace" in step["op"]] == []
    argv = [sys.executable, "-m", "components.cli", "plan", "--json"]
    plan = json.loads(cluster.run(argv, stderr=subprocess.DEVNULL).stdout)
    assert [node for node in plan["nodes"] if {"drain", "reboot"} & set(node["may"])] == []


def test_its_first_up_leaves_the_hosts_and_the_work_alone(cluster, before):
    with history(cluster, "nodes") as states:
        print(cluster.up().stdout)

    assert order_out(states) == []
    assert boot_ids(cluster) == before["boots"]
    assert work(cluster) == before["work"]
    assert seen_by_the_job(cluster) == before["job"]
    assert before["uids"] - uids(cluster) == set()
    assert gpu_hosts_devices(cluster) == before["devices"]


def test_the_outputs_and_the_old_kubeconfigs_still_serve(cluster, before):
    assert lost(before["outputs"], cluster.outputs()) == []
    assert cluster.kubectl("auth", "can-i", "delete", "nodes", "--all-namespaces").strip() == "yes"
    fresh = pod("fresh", "nvidia-smi -L", {"nvidia.com/gpu": 1}, restartPolicy="Never")
    cluster.kubectl(AS_TEAM, "create", "-f", "-", input=json.dumps(fresh))
    cluster.kubectl(AS_TEAM, "wait", "pod/fresh", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=90s")
    assert cluster.kubectl(AS_TEAM, "logs", "fresh").count("L40S") == 1


def test_the_next_preview_is_empty(cluster):
    assert cluster.planned() == {}


def test_the_releases_backup_restores_a_lost_control_plane(cluster, settings, before):
    cluster.kubectl("create", "configmap", "after")
    cluster.lab.hosts["cp-1"].reinstall()
    settings["pools"]["control"]["nodes"]["cp-1"]["generation"] = 1
    cluster.write(merged(cluster.lab.stack_settings(), settings))

    cluster.gpucluster("trust", "--replace", "cp-1")
    cluster.gpucluster("restore", "released.age")
    cluster.up()
    # The backup lacks what today's program added to the cluster.
    cluster.up("--refresh")

    assert cluster.get("secret", "before")["data"] == {"key": "dmFsdWU="}
    assert "NotFound" in cluster.kubectl("get", "configmap", "after", check=False)
    assert work(cluster) == before["work"]
    assert seen_by_the_job(cluster) == before["job"]
    assert cluster.planned() == {}
