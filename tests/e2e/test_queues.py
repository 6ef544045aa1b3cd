"""Two teams share a pool through Kueue's real controller. They act with their own kubeconfigs."""

import json
import os
import shutil
from pathlib import Path

import pytest
import yaml

from components.config.versions import DCGM_IMAGE, NCCL_IMAGE
from lab import kueue
from lab.cluster import BUSYBOX, Cluster, eventually, pod
from lab.kueue.jobs import GPU, job
from lab.project import CHECKOUT
from lab.simulated import burn_in
from lab.site import HostSpec, Lab

from ..shared_data import shared
from .faults import CARD, FEW_ADD_ONS, answer, await_standing, inject
from .stories import STORY, apply

pytestmark = [*STORY, pytest.mark.long]

WHOLE = ("gpu-1", "gpu-2", "gpu-3")
MEMORY = "nvidia.com/gpumem"
IN_PARTS = {"nodeSelector": {"gpucluster.io/pool": "parts"}}


class Member:
    def __init__(self, cluster, team):
        self.cluster, self.team, self.kubeconfig = cluster, team, cluster.folder / f"{team}.kubeconfig"
        cluster.gpucluster("kubeconfig", f"--namespace={team}", f"--output={self.kubeconfig}")

    def kubectl(self, *arguments, **options):
        return self.cluster.kubectl(f"--kubeconfig={self.kubeconfig}", *arguments, **options)

    def create(self, item, check=True):
        return self.kubectl("create", "-f", "-", input=json.dumps(item), check=check)

    def submit(self, name, gpus, pods=1, more=None, **spec):
        self.create(job(self.team, name, {GPU: gpus, **(more or {})}, pods, **spec))

    def pods(self, name):
        found = json.loads(self.kubectl("get", "pods", "--output=json"))["items"]
        return [item for item in found if name in item["metadata"].get("labels", {}).values()]

    def running(self, name):
        """The nodes of its running pods, by their UIDs."""
        alive = (item for item in self.pods(name) if "deletionTimestamp" not in item["metadata"])
        return {
            p["metadata"]["uid"]: p["spec"]["nodeName"] for p in alive if p["status"]["phase"] == "Running"
        }

    def await_running(self, name, pods=1):
        eventually(lambda: len(self.running(name)) == pods, f"{name} to run", 120)
        return self.running(name)

    def work(self):
        found = answer(self.cluster, "queues", f"--kubeconfig={self.kubeconfig}")[1]["work"]
        return {entry["name"].partition("/")[2]: entry for entry in found}

    def await_waiting(self, name, because):
        eventually(lambda: because in self.work().get(name, {}).get("why", ""), f"{name} to wait", 60)
        assert not [item for item in self.pods(name) if item["spec"].get("nodeName")]

    def clear(self):
        self.kubectl("delete", "jobs,deployments,pods", "--all", "--cascade=foreground")


@pytest.fixture(scope="module")
def cluster():
    shared("upstream")
    hosts = [HostSpec(name, "l40s") for name in (*WHOLE, "parts-1")]
    with Lab([HostSpec("cp-1"), *hosts, HostSpec("sliced-1", "a100")]) as lab:
        for image in (kueue.image(), *burn_in.images(DCGM_IMAGE, NCCL_IMAGE)):
            lab.add_image(image)
        yield Cluster(lab)


@pytest.fixture(scope="module")
def settings(cluster):
    real = Path(os.environ.get("GPUCLUSTER_REAL_CHARTS", "/nowhere"), "kueue")
    chart = real if real.is_dir() else kueue.chart(cluster.folder / "kueue", shared("upstream"))
    cards = {"device": "l40s", "count": 2}
    settings = {
        "addons": FEW_ADD_ONS | {"kueue": {"source": str(chart)}},
        "health": {"repair": False},
        "namespaces": {
            "a": {"quota": {"gpus": {"whole": 2}}},
            "b": {"quota": {"gpus": {"whole": 4, "parts": 10}}},
            "plain": {"quota": {"gpus": {"parts": 10}}},
        },
        "pools": {
            "control": {"role": "control-plane", "nodes": cluster.nodes("cp-1")},
            "whole": {"gpu": cards | {"sharing": "exclusive"}, "nodes": cluster.nodes(*WHOLE)},
            "parts": {"gpu": cards, "nodes": cluster.nodes("parts-1")},
        },
    }
    apply(cluster, settings)
    cluster.fetch_kubeconfig()
    return settings


@pytest.fixture(scope="module")
def a(cluster, settings):
    return Member(cluster, "a")


@pytest.fixture(scope="module")
def b(cluster, settings):
    return Member(cluster, "b")


@pytest.fixture(autouse=True)
def show_and_empty_the_queues(cluster, a, b):
    yield
    print(cluster.gpucluster("queues", check=False).stdout)
    for team in "ab":
        cluster.kubectl("delete", "jobs,pods", "--all", "--cascade=foreground", f"--namespace={team}")


def test_turning_queues_on_ends_no_job(cluster, settings, a):
    a.submit("old", 1, nodeSelector={"gpucluster.io/pool": "whole"})
    before = a.await_running("old")
    for team in "ab":
        settings["namespaces"][team]["queue"] = True

    apply(cluster, settings)

    assert a.running("old") == before and cluster.planned() == {}
    assert cluster.outputs()["teams"]["a"]["queue"]["localQueues"]["whole"].startswith("jobs.whole-")
    assert "whole" in a.kubectl("get", "configmap/gpucluster-team", "--output=jsonpath={.data.pools}")


def test_a_borrows_all_idle_cards_b_gets_its_share_back_and_as_job_runs_again(a, b):
    a.submit("own", 2)
    own = a.await_running("own")
    a.submit("extra", 2, pods=2)
    a.await_running("extra", pods=2)
    assert {name: entry["state"] for name, entry in a.work().items()} == {
        "own": "running",
        "extra": "borrowing",
    }

    b.submit("owner", 2, pods=2)

    b.await_running("owner", pods=2)
    a.await_waiting("extra", "gave borrowed GPUs back")
    b.clear()
    a.await_running("extra", pods=2)
    assert a.running("own") == own


def test_a_notebook_stays_within_the_share_and_is_never_taken(a, b):
    for name in ("first", "second"):
        a.submit(name, 2)
        a.await_running(name)
    a.create(pod("notebook", "sleep 3600", {GPU: 2}))
    notebook = a.await_running("notebook")
    a.create(pod("one-too-many", "sleep 3600", {GPU: 1}))
    a.await_waiting("one-too-many", "quota")

    b.submit("owner", 2, pods=2)

    b.await_running("owner", pods=2)
    assert a.running("notebook") == notebook


def test_a_job_of_two_whole_nodes_waits_holding_nothing_and_then_starts_as_one(a, b):
    for node in WHOLE[:2]:
        a.submit(f"on-{node}", 1, nodeSelector={"kubernetes.io/hostname": node})
        a.await_running(f"on-{node}")
    service, training = yaml.safe_load_all((CHECKOUT / "examples/queues/training.yaml").read_text())
    [container] = training["spec"]["template"]["spec"]["containers"]
    container["resources"]["limits"][GPU] = 2
    container["command"][2] = "--nproc-per-node=2"

    b.create(service)
    b.create(training)

    b.await_waiting("training", "topology")
    assert not b.pods("training")
    a.kubectl("delete", "job", "on-gpu-1", "--cascade=foreground")
    b.kubectl("wait", "job/training", "--for=condition=Complete", "--timeout=120s")
    assert {item["spec"]["nodeName"] for item in b.pods("training")} == {"gpu-1", "gpu-3"}


def test_another_stack_submits_a_job_and_then_plans_no_change(cluster, a):
    folder = shutil.copytree(CHECKOUT / "examples/consumer", cluster.folder / "consumer")
    (folder / "venv").symlink_to(cluster.folder / "venv")
    token = yaml.safe_load(a.kubeconfig.read_text())["users"][0]["user"]["token"]
    config = {"cluster": "organization/gpucluster/lab", "namespace": "a", "pool": "whole", "image": BUSYBOX}

    def pulumi(*arguments):
        cluster.run([cluster.toolchain.pulumi, f"--cwd={folder}", *arguments, "--non-interactive"])

    pulumi("stack", "init", cluster.stack)
    plain = (f"--plaintext={key}={value}" for key, value in config.items())
    pulumi("config", "set-all", *plain, f"--secret=token={token}")

    pulumi("up", "--yes")

    assert "L40S" in a.kubectl("logs", "job/gpu-work")
    assert "jobs.whole-" in a.kubectl("get", "job/gpu-work", "--show-labels")
    pulumi("preview", "--refresh", "--expect-no-changes")
    pulumi("destroy", "--yes")


def test_a_team_cannot_get_round_its_queue(a):
    a.submit("too-big", 2, pods=4)
    a.create(pod("too-big-pod", "sleep 3600", {GPU: 3}))
    a.await_waiting("too-big", "quota")
    a.submit("small", 1)
    a.await_running("small")
    parent = json.loads(a.kubectl("get", "job/small", "--output=json"))["metadata"]
    owner = {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "name": "small",
        "uid": parent["uid"],
        "controller": True,
    }
    stowaway = pod("stowaway", "sleep 3600", {GPU: 2})
    stowaway["metadata"]["ownerReferences"] = [owner]

    refusals = [
        a.create(stowaway, check=False),
        a.create(job("a", "elsewhere", {GPU: 1}, **IN_PARTS), check=False),
        a.kubectl("delete", "job/small", "--cascade=orphan", check=False),
        a.kubectl(
            "label", "pods", "--selector=job-name=small", "batch.kubernetes.io/controller-uid-", check=False
        ),
        a.kubectl("label", "job/too-big", "kueue.x-k8s.io/queue-name-", check=False),
        *(
            a.kubectl("patch", name, "--type=merge", f"--patch={json.dumps(change)}", check=False)
            for name, change in (
                ("job/too-big", {"spec": {"suspend": False}}),
                ("job/too-big", {"metadata": {"ownerReferences": [owner]}}),
                ("pod/too-big-pod", {"spec": {"schedulingGates": None}}),
                ("pod/too-big-pod", {"metadata": {"labels": {"kueue.x-k8s.io/managed": None}}}),
            )
        ),
    ]

    assert [text for text in refusals if "gpucluster-queue-guard" not in text] == []
    a.kubectl("label", "job/too-big", "kueue.x-k8s.io/priority-class=low")


def test_priorities_order_a_teams_own_jobs_and_a_limit_caps_its_borrowing(cluster, settings, a):
    settings["namespaces"]["a"]["queue"] = {"borrow": {"whole": 2}}
    apply(cluster, settings)
    a.submit("first", 2, pods=2)
    first = a.await_running("first", pods=2)
    for name, priority in (("later", "low"), ("urgent", "high")):
        item = job("a", name, {GPU: 2}, pods=2)
        item["metadata"]["labels"] = {"kueue.x-k8s.io/priority-class": priority}
        a.create(item)
        a.await_waiting(name, "quota")
    assert a.running("first") == first

    a.kubectl("delete", "job/first", "--cascade=foreground")

    a.await_running("urgent", pods=2)
    a.await_waiting("later", "quota")


def test_hamis_memory_is_counted_for_each_card_and_a_whole_card_is_not_free(b):
    # The share is one card of 48 GiB, and the other card is the quota of a team without a queue.
    b.submit("two-halves", 2, more={MEMORY: 20_000})
    b.await_running("two-halves")
    b.submit("third-half", 1, more={MEMORY: 20_000})
    b.await_waiting("third-half", "gpu-memory")
    b.kubectl("delete", "job/two-halves", "--cascade=foreground")
    b.await_running("third-half")
    b.submit("whole-card", 1, **IN_PARTS)
    b.await_waiting("whole-card", "gpu-memory")
    b.kubectl("delete", "job/third-half", "--cascade=foreground")
    b.await_running("whole-card")
    b.clear()

    for item in yaml.safe_load_all((CHECKOUT / "examples/queues/small-jobs.yaml").read_text()):
        item["spec"]["template"]["spec"]["containers"][0]["image"] = BUSYBOX
        b.create(item)
    b.kubectl("wait", "jobs", "--all", "--for=condition=Complete", "--timeout=120s")


def test_borrowing_in_one_pool_puts_no_job_in_another_at_risk(cluster, settings, a, b):
    settings["namespaces"]["a"]["queue"] = True
    settings["namespaces"]["a"]["quota"]["gpus"]["parts"] = 0
    apply(cluster, settings)
    a.submit("borrowed-part", 1, **IN_PARTS)
    a.await_running("borrowed-part")
    a.submit("own", 2)
    own = a.await_running("own")
    for name in ("one", "two", "three"):
        b.submit(name, 2)

    b.await_waiting("three", "quota")

    assert a.running("own") == own


def test_a_quarantined_node_keeps_its_job_and_is_no_capacity(cluster, a, b):
    a.submit("stays", 1, nodeSelector={"kubernetes.io/hostname": "gpu-1"})
    stays = a.await_running("stays")

    inject(cluster, "gpu-1", f"raise-xid {CARD} 119")

    await_standing(cluster, "gpu-1", "Quarantined", True)
    b.submit("five", 1, pods=5)
    b.await_waiting("five", "topology")
    assert a.running("stays") == stays
    cluster.kubectl("uncordon", "gpu-1")
    b.await_running("five", pods=5)


def test_a_job_gets_the_requests_that_its_pods_will_have(a):
    item = job("a", "mixed", {GPU: 1, "cpu": 2})
    spec = item["spec"]["template"]["spec"]
    spec["containers"][0]["resources"]["requests"] = {"cpu": "100m", "memory": "1Gi"}
    spec["containers"].append({"name": "bare", "image": BUSYBOX})
    spec["initContainers"] = [{"name": "first", "image": BUSYBOX, "resources": {"limits": {GPU: 2}}}]

    made = a.kubectl("create", "--dry-run=server", "--output=json", "-f", "-", input=json.dumps(item))

    spec = json.loads(made)["spec"]["template"]["spec"]
    requests = [each["resources"].get("requests") for each in spec["containers"] + spec["initContainers"]]
    assert requests == [{GPU: "1", "cpu": "100m", "memory": "1Gi"}, None, {GPU: "2"}]


def test_after_a_crash_kueue_lends_at_once_knows_the_full_nodes_and_stops_no_job(cluster, a):
    a.submit("own", 2)
    own = a.await_running("own")
    [manager] = cluster.get("pods", "--namespace=kueue-system")["items"]
    container = manager["status"]["containerStatuses"][0]["containerID"].partition("://")[2]

    cluster.lab.hosts[manager["spec"]["nodeName"]].run(f"ctr -n k8s.io tasks kill --signal KILL {container}")

    eventually(lambda: "created" in a.create(job("a", "extra", {GPU: 2}), check=False), "Kueue")
    extra = a.await_running("extra")
    a.create(pod("notebook", "sleep 3600", {GPU: 2}))
    a.await_running("notebook")
    assert (a.running("own"), a.running("extra")) == (own, extra)


def test_with_kueue_down_the_rest_of_the_cluster_works(cluster, a):
    scale = ("scale", "deployment/kueue-controller-manager", "--namespace=kueue-system")
    cluster.kubectl(*scale, "--replicas=0")
    eventually(lambda: not cluster.get("pods", "--namespace=kueue-system")["items"], "Kueue to stop")
    plain = Member(cluster, "plain")

    plain.submit("unqueued", 1, **IN_PARTS)

    plain.await_running("unqueued")
    cluster.kubectl("create", "namespace", "brief")
    cluster.kubectl("delete", "namespace", "brief", "--timeout=60s")
    assert "webhook" in a.create(job("a", "refused", {GPU: 1}), check=False)
    cluster.kubectl(*scale, "--replicas=1")
    eventually(lambda: "created" in a.create(job("a", "taken", {GPU: 1}), check=False), "Kueue")


def test_turning_queues_off_ends_no_job_and_a_later_run_removes_them(cluster, settings, a):
    a.submit("running", 2, pods=3)
    before = a.await_running("running", pods=3)
    a.submit("waiting", 1)
    a.await_waiting("waiting", "quota")
    for team in "ab":
        del settings["namespaces"][team]["queue"]

    said = apply(cluster, settings).stdout

    assert "a keeps its queue" in said and a.running("running") == before and cluster.planned() == {}
    [manager] = cluster.get("pods", "--namespace=kueue-system")["items"]
    assert manager["status"]["containerStatuses"][0]["restartCount"] == 0
    a.kubectl("delete", "job/running", "--cascade=foreground")
    a.await_running("waiting")
    a.clear()
    settings["namespaces"]["a"]["quota"]["gpus"]["whole"] = 3
    assert "helm uninstall kueue" in apply(cluster, settings).stdout
    eventually(lambda: not cluster.get("clusterqueues,resourceflavors,cohorts")["items"], "the queues to go")
    a.submit("unqueued", 1, nodeSelector={"gpucluster.io/pool": "whole"})
    a.await_running("unqueued")


def test_queues_can_be_turned_on_again_with_racks(cluster, settings, b):
    settings["namespaces"]["b"]["queue"] = True
    settings["queues"] = {"topology": ["rack"]}
    for node, rack in zip(WHOLE, "121", strict=True):
        settings["pools"]["whole"]["nodes"][node]["labels"] = {"rack": rack}

    apply(cluster, settings)

    b.submit("again", 2, pods=2)
    assert set(b.await_running("again", pods=2).values()) == {"gpu-1", "gpu-3"}
    assert b.work()["again"]["pool"] == "whole" and cluster.planned() == {}


def test_a_removed_team_keeps_its_work_and_is_held_to_its_last_share(cluster, settings, b):
    b.submit("again", 2, pods=2)
    b.await_running("again", pods=2)
    del settings["namespaces"]["b"]

    apply(cluster, settings)

    assert cluster.get("job/again", "--namespace=b")["status"]["ready"] == 2
    hard = cluster.get("resourcequota/gpucluster-last-share", "--namespace=b")["spec"]["hard"]
    assert hard == {f"requests.{GPU}": "14"}


def test_mig_slices_are_counted_as_slices(cluster, settings, a):
    cards, piece = {"device": "a100-pcie-80gb", "count": 2}, "nvidia.com/mig-1g.10gb"
    del settings["addons"]["gpuOperator"]
    settings["queues"] = {}
    settings["pools"]["sliced"] = {
        "gpu": cards | {"mode": "mig", "profile": "1g.10gb"},
        "nodes": cluster.nodes("sliced-1"),
    }
    settings["namespaces"]["a"] = {"quota": {"gpus": {"sliced": 2}}, "queue": {"borrow": {"sliced": 1}}}
    apply(cluster, settings)

    a.create(job("a", "three", {piece: 1}, pods=3))
    a.await_running("three", pods=3)
    a.create(job("a", "fourth", {piece: 1}))

    a.await_waiting("fourth", "quota")
    assert a.work()["three"]["state"] == "borrowing"
