"""Snapshots are copied to a worker and a bucket, and bring back a control plane that lost its disk."""

import base64
import json
import time

import pytest

from lab.cluster import Cluster, eventually
from lab.site import HostSpec, Lab

from . import minio
from .stories import STORY, apply, pulse

pytestmark = [*STORY, pytest.mark.long]

HELD = "/var/backups/gpucluster-copies/*"
PLAIN = "written-before-the-loss"


@pytest.fixture(scope="module")
def lab():
    with Lab([HostSpec(name) for name in ("cp-1", "cpu-2", "cpu-1", "s3")]) as lab:
        (lab.files_dir / "minio").symlink_to(minio.program())
        environment = " ".join(f"--setenv={name}={value}" for name, value in minio.ENVIRONMENT.items())
        lab.hosts["s3"].run(
            f"mkdir -p /srv/s3/backups; curl -sfo /srv/minio {lab.files_url}/minio; chmod +x /srv/minio\n"
            f"systemd-run --unit=minio --setenv=HOME=/root {environment} /srv/minio server /srv/s3"
        )
        yield lab


@pytest.fixture(scope="module")
def cluster(lab):
    return Cluster(lab)


@pytest.fixture(scope="module")
def settings(cluster, lab):
    bucket = {
        "endpoint": f"http://{lab.hosts['s3'].address}:9000",
        "bucket": "backups",
        "region": "eu-west-1",
    }
    login = minio.LOGIN | {"secretAccessKey": cluster.secret(minio.LOGIN["secretAccessKey"])}
    return {
        "backup": {"keep": 2, "s3": bucket | login},
        "pools": {
            "control": {"role": "control-plane", "nodes": cluster.nodes("cp-1")},
            "cpu": {"nodes": cluster.nodes("cpu-2")},
        },
    }


def run_job(host, job):
    """As its timer would."""
    unit = f"gpucluster-{job}"
    result = host.run(f"systemctl start {unit} || {{ journalctl -u {unit} -n 30; exit 1; }}", check=False)
    assert result.returncode == 0, result.stdout


def snapshot(lab):
    """Saves one, waits until it is sent, and gives the names that its copies and the earlier ones have."""
    time.sleep(1)  # Names go by the second.
    run_job(lab.hosts["cp-1"], "snapshots")
    run_job(lab.hosts["cp-1"], "copies")
    return [f"{name}.enc" for name in lab.hosts["cp-1"].run("ls /var/backups/gpucluster").stdout.split()]


def held(lab, name):
    return lab.hosts[name].run(f"ls {HELD}").stdout.split()


def test_the_worker_holds_a_copy_that_it_cannot_read(cluster, lab, settings):
    apply(cluster, settings)
    cluster.fetch_kubeconfig()
    run_job(lab.hosts["cpu-2"], "holder")

    assert snapshot(lab) == held(lab, "cpu-2") != []

    worker = lab.hosts["cpu-2"]
    assert worker.run(f"stat -c '%a %U' {HELD}/*").stdout == "600 gpucluster-copies\n"
    assert worker.run(f"tail -n +2 {HELD}/* | head -c 8").stdout == "Salted__"
    assert worker.run("grep -rlE 'PRIVATE KEY|planted' /var/lib/gpucluster/secrets", check=False).stdout == ""
    assert "planted" not in cluster.console + cluster.pulumi("stack", "export").stdout
    status = cluster.gpucluster("status").stdout
    assert "Last copy: cpu-2" in status and "the bucket" in status


def test_the_control_planes_key_runs_nothing_but_the_receiver(lab):
    options = "-oBatchMode=yes -oHostKeyAlias=holder -oUserKnownHostsFile=/run/gpucluster/holder.known_hosts"
    ssh = f"ssh -n {options} -i /var/lib/gpucluster/secrets/copies.key"
    account = f"gpucluster-copies@{lab.hosts['cpu-2'].address}"

    reply = lab.hosts["cp-1"].run(f"{ssh} {account} id").stdout
    forwarded = lab.hosts["cp-1"].run(f"{ssh} -W 127.0.0.1:22 {account} 2>&1", check=False).stdout

    assert "only lists, stores and deletes" in json.loads(reply)["error"]
    assert "administratively prohibited" in forwarded


def test_a_new_worker_changes_neither_host_and_gets_no_copy(cluster, lab, settings):
    settings["pools"]["cpu"]["nodes"] |= cluster.nodes("cpu-1")
    cluster.configure(settings)
    assert not [name for name in cluster.planned() if name.startswith(("cp-1-", "cpu-2-"))]
    cluster.up()
    run_job(lab.hosts["cpu-1"], "holder")

    assert (snapshot(lab), []) == (held(lab, "cpu-2"), held(lab, "cpu-1"))


def test_status_misses_a_holder_that_is_away_and_the_other_worker_stands_in(cluster, lab):
    lab.hosts["cp-1"].run("systemctl stop gpucluster-copies.timer")
    lab.hosts["cpu-2"].run("systemctl stop ssh.socket; systemctl stop ssh")
    assert snapshot(lab) == held(lab, "cpu-1")

    lab.hosts["cpu-1"].run("systemctl stop ssh.socket; systemctl stop ssh")
    lab.hosts["cp-1"].run("systemctl start gpucluster-copies", check=False)
    status = cluster.gpucluster("status", check=False)
    assert status.returncode == 1 and "on a second host is missing. cp-1: cpu-2: SSH" in status.stdout

    for name in ("cpu-1", "cpu-2"):
        lab.hosts[name].run("systemctl start ssh")
    cluster.kubectl("create", "secret", "generic", "before", f"--from-literal=key={PLAIN}")
    assert (snapshot(lab), []) == (held(lab, "cpu-2"), held(lab, "cpu-1"))


def test_the_control_planes_disk_is_lost_and_the_copy_brings_the_cluster_back(cluster, lab, settings):
    cluster.kubectl("create", "configmap", "after")
    copies, before = held(lab, "cpu-2"), pulse(cluster, "cpu-2")["cpu-2"].splitlines()[:3]
    lab.hosts["cp-1"].reinstall()
    settings["pools"]["control"]["nodes"]["cp-1"] = cluster.nodes("cp-1")["cp-1"] | {"generation": 1}
    cluster.configure(settings)
    lab.hosts["cpu-1"].run(f"cd {HELD}; echo damaged > etcd.lab.cp-1.20990101T000000Z.db.gz.enc")

    lab.hosts["cpu-2"].run("systemctl stop ssh")
    from_bucket = cluster.gpucluster("restore", "--latest").stdout
    lab.hosts["cpu-2"].run("systemctl start ssh")
    lab.hosts["s3"].kill()
    del settings["backup"]["s3"]
    cluster.configure(settings)
    from_holder = cluster.gpucluster("restore", "--latest").stdout
    cluster.up()

    assert f"the bucket: reading {copies[-1]}" in from_bucket
    assert f"cpu-2: reading {copies[-1]}" in from_holder and "on cpu-1 is damaged" in from_holder
    assert base64.b64decode(cluster.get("secret", "before")["data"]["key"]).decode() == PLAIN
    assert "NotFound" in cluster.kubectl("get", "configmap", "after", check=False)
    assert pulse(cluster, "cpu-2")["cpu-2"].splitlines()[:3] == before
    eventually(lambda: "NotReady" not in cluster.kubectl("get", "nodes"), "the workers")
    assert [copies[-1], *snapshot(lab)] == held(lab, "cpu-2")
