"""Workers through an upgrade, a failure and their repairs, behind the site's own load balancer."""

import pytest

from lab.build.kubernetes import UPGRADE
from lab.cluster import Cluster, eventually, pod
from lab.site import HostSpec, Lab, catalog

from .stories import STORY, apply, fetch_by_name, node_names, pulse, settle
from .tracebacks import has_traceback
from .watching import history, job, most_out, order_out, out_now, start_service, versions

pytestmark = [*STORY, pytest.mark.long]

OLD, NEW = UPGRADE
WORKERS = ("cpu-1", "cpu-2", "cpu-3")
BROKEN_APT = "/etc/apt/apt.conf.d/99-broken"


@pytest.fixture(scope="module")
def lab():
    with Lab(
        [HostSpec(name) for name in ("balancer", "cp-1", "canary-1", *WORKERS)], versions=UPGRADE
    ) as lab:
        forward = f"socat TCP-LISTEN:6443,fork,reuseaddr TCP:{lab.hosts['cp-1'].address}:6443"
        lab.hosts["balancer"].run(f"apt-get update && apt-get install -y socat && systemd-run {forward}")
        yield lab


@pytest.fixture(scope="module")
def cluster(lab):
    return Cluster(lab)


@pytest.fixture(scope="module")
def settings(cluster, lab):
    return {
        "kubernetes": {"apiAddress": lab.hosts["balancer"].address, "apiHeldBy": "load-balancer"},
        "pools": {
            "control": {"role": "control-plane", "nodes": cluster.nodes("cp-1")},
            "canary": {"nodes": cluster.nodes("canary-1")},
            "cpu": {"nodes": cluster.nodes(*WORKERS)},
        },
    }


def test_the_cluster_comes_up_behind_a_load_balancer(cluster, lab, settings):
    apply(cluster, settings)
    cluster.fetch_kubeconfig()
    start_service(cluster, replicas=3)

    assert set(versions(cluster).values()) == {OLD}
    assert lab.hosts["cp-1"].run("command -v keepalived", check=False).returncode != 0


@pytest.mark.parametrize(
    ("version", "reason"), [("1.35", "would skip a minor"), ("1.33.1", "cannot go back")]
)
def test_a_version_out_of_reach_is_refused_at_preview_and_without_one(cluster, settings, version, reason):
    with job(cluster) as seen:
        cluster.configure(settings | {"kubernetes": settings["kubernetes"] | {"version": version}})
        for refused in (cluster.pulumi("preview", check=False), cluster.up(check=False)):
            assert refused.returncode != 0
            assert reason in refused.stdout and not has_traceback(refused.stdout)
        apply(cluster, settings)

    assert (seen.restarted, seen.services) == ({}, {})


def test_the_control_plane_and_a_canary_go_first(cluster, settings):
    settings["kubernetes"]["version"] = NEW
    settings["pools"]["cpu"]["hold"] = True

    with job(cluster) as seen, history(cluster, "nodes") as states:
        output = apply(cluster, settings).stdout

    assert versions(cluster) == {"cp-1": NEW, "canary-1": NEW} | dict.fromkeys(WORKERS, OLD)
    assert (order_out(states), most_out(states)) == (["cp-1", "canary-1"], 1)
    assert "cpu-1-member: its pool has `hold`, so this waits: Kubernetes 1.34.3" in output
    assert set(seen.services) == {"cp-1", "canary-1"}
    assert set().union(*(seen.restarted.get(name, ()) for name in WORKERS)) <= {"kube-proxy", "coredns"}


def test_the_first_failure_stops_the_rest_and_the_next_up_goes_on_two_at_a_time(cluster, lab, settings):
    for name in WORKERS:  # Whichever goes first then fails.
        lab.hosts[name].run(f"cat > {BROKEN_APT}", input='DPkg::Pre-Invoke {"false";};\n')
    del settings["pools"]["cpu"]["hold"]

    with job(cluster) as seen, history(cluster, "nodes") as states:
        failed = apply(cluster, settings, "--continue-on-error", check=False)

        [first] = order_out(states)
        assert out_now(cluster) == {first}
        assert failed.stdout.count(f"not changed, as {first} is still out of service") >= 2
        assert [versions(cluster)[name] for name in WORKERS] == [OLD] * 3

        for name in WORKERS:
            lab.hosts[name].run(f"rm {BROKEN_APT}")
        settings["maintenance"] = {"maxUnavailable": 2}
        apply(cluster, settings)

    assert set(versions(cluster).values()) == {NEW}
    assert (most_out(states), out_now(cluster)) == (2, set())
    assert seen.services == {name: {"kubelet", "containerd"} for name in WORKERS}
    assert fetch_by_name(cluster, "cpu-1", "cpu-2") == "hello"


def test_a_job_and_a_vm_hold_their_node_and_undoing_the_edit_returns_it(cluster, settings):
    machine = pod("virt-launcher-db", "sleep 3600", nodeName="canary-1")
    machine["metadata"]["labels"] = {"kubevirt.io": "virt-launcher"}
    cluster.apply(machine, pod("training", "sleep 3600", nodeName="canary-1", restartPolicy="Never"))
    static = {"cpuManagerPolicy": "static", "systemReserved": {"cpu": "500m"}}
    pools = settings["pools"] | {"canary": settings["pools"]["canary"] | {"kubelet": static}}
    waiting = {"whenBusy": "wait", "drainTimeout": "8s"}

    with job(cluster) as seen:
        held = apply(cluster, settings | {"pools": pools, "maintenance": waiting}, check=False)

        assert "still runs default/training (a job" in held.stdout
        assert "default/virt-launcher-db (a virtual machine)" in held.stdout
        assert out_now(cluster) == {"canary-1"}
        apply(cluster, settings)

    assert (out_now(cluster), seen.services) == (set(), {})
    assert not seen.restarted.get("canary-1", set()) & {"training", "virt-launcher-db"}
    cluster.kubectl("delete", "pod", "virt-launcher-db", "training")


def test_a_parked_node_that_is_off_blocks_no_change_and_catches_up_when_it_returns(cluster, lab, settings):
    def runtimes():
        nodes = cluster.get("nodes")["items"]
        found = {
            node["metadata"]["name"]: node["status"]["nodeInfo"]["containerRuntimeVersion"] for node in nodes
        }
        return {
            name for name, text in found.items() if text.removeprefix("containerd://").lstrip("v")[0] == "2"
        }

    lab.publish("containerd-2", catalog.containerd_2_repository())
    entry = settings["pools"]["cpu"]["nodes"]["cpu-3"]

    with job(cluster) as seen:
        entry["parked"] = True
        apply(cluster, settings)
        lab.hosts["cpu-3"].kill()
        settings |= {"containerd": {"version": "2"}, "namespaces": {"later": {}}}
        apply(cluster, settings)

        assert out_now(cluster) == {"cpu-3"}
        eventually(lambda: runtimes() == node_names(cluster) - {"cpu-3"}, "containerd 2")
        assert cluster.planned() == {}

        lab.hosts["cpu-3"].start()
        del entry["parked"]
        apply(cluster, settings)

    assert (runtimes(), out_now(cluster)) == (node_names(cluster), set())
    assert {name for name, parts in seen.services.items() if parts != {"containerd"}} == {"cpu-3"}


def test_a_reinstalled_host_rejoins_under_its_name(cluster, lab, settings):
    with job(cluster) as seen:
        lab.hosts["cpu-2"].reinstall()
        lab.publish("containerd-2", catalog.containerd_2_repository())
        settings["pools"]["cpu"]["nodes"]["cpu-2"] = cluster.nodes("cpu-2")["cpu-2"] | {"generation": 1}
        apply(cluster, settings)

    assert set(seen.services) == set(seen.restarted) == {"cpu-2"}
    assert fetch_by_name(cluster, "cpu-2", "cpu-1") == "hello"


def test_a_drifted_node_is_reapplied(cluster, lab, settings):
    host = lab.hosts["cpu-1"]
    host.run("echo '# edited' >> /etc/containerd/config.toml; echo 0 > /proc/sys/net/ipv4/ip_forward")
    settings["pools"]["cpu"]["nodes"]["cpu-1"]["generation"] = 1

    with job(cluster) as seen:
        apply(cluster, settings)

    assert "edited" not in host.run("cat /etc/containerd/config.toml").stdout
    assert host.run("cat /proc/sys/net/ipv4/ip_forward").stdout == "1\n"
    assert (seen.services, seen.restarted) == ({"cpu-1": {"containerd"}}, {})


def test_a_worker_that_will_never_answer_is_removed(cluster, lab, settings):
    del settings["pools"]["cpu"]["nodes"]["cpu-1"]
    settle(cluster)
    before = pulse(cluster, "cp-1")["cp-1"].split()[:3]

    with job(cluster) as seen:
        lab.hosts["cpu-1"].kill()
        apply(cluster, settings)
        # Kubernetes deletes the pods of a Node that is gone about a minute later.
        its_pods = ("pods", "--all-namespaces", "--field-selector=spec.nodeName=cpu-1")
        eventually(lambda: not cluster.get(*its_pods)["items"], "the removal of its pods", 150)

    assert node_names(cluster) == {"cp-1", "canary-1", "cpu-2", "cpu-3"}
    assert (seen.services, set(seen.restarted)) == ({}, {"cpu-1"})
    assert pulse(cluster, "cp-1")["cp-1"].split()[:3] == before
