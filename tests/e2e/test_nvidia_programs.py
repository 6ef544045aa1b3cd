"""NVIDIA's own toolkit, device plugin and feature discovery judge our settings. The cards are made up."""

import re
from contextlib import contextmanager

import pytest

from lab.cluster import Cluster, eventually, pod
from lab.project import CHECKOUT
from lab.simulated.hosts import tell_kernel
from lab.site import HostSpec, Lab

from .faults import await_standing
from .stories import STORY, apply, run_example, settle
from .test_before_and_after import ask, verify

pytestmark = [*STORY, pytest.mark.long]

GPU, TURN = "nvidia.com/gpu", "nvidia.com/gpu.shared"
L40S = {"device": "l40s", "count": 2}
FIRST_CARD = "0000:21:00.0"
ALL_CARDS = [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]
OPERATORS_PLUGIN = ("--namespace=gpu-operator", "--selector=app=nvidia-device-plugin-daemonset")
OUR_PLUGIN = ("--namespace=kube-system", "--selector=name=nvidia-device-plugin")


@pytest.fixture(scope="module")
def cluster():
    hosts = [HostSpec("cp-1"), HostSpec("whole-1", "l40s"), HostSpec("shared-1", "l40s")]
    with Lab(hosts, nvidia_programs=True) as lab:
        yield Cluster(lab)


@pytest.fixture(scope="module")
def settings(cluster):
    return {
        "health": {"repair": False},  # A chapter looks at a failed card before it reboots the host.
        "addons": {"gpuOperator": {"enabled": False}, "localPath": {"enabled": False}},
        "pools": {
            "control": {"role": "control-plane", "nodes": cluster.nodes("cp-1")},
            "whole": {"gpu": L40S | {"mode": "device-plugin"}, "nodes": cluster.nodes("whole-1")},
            "shared": {"gpu": L40S | {"mode": "hami"}, "nodes": cluster.nodes("shared-1")},
        },
    }


def device_files(cluster, pool, limits, hami=False):
    """Counts the cards in two containers that name all cards. Only the first has these `limits`."""
    place = {"runtimeClassName": "nvidia", "nodeSelector": {"gpucluster.io/pool": pool}}
    manifest = pod("greedy", "ls /dev", limits, restartPolicy="Never", **place)
    [main] = manifest["spec"]["containers"]
    main["env"] = ALL_CARDS
    manifest["spec"]["containers"].append(main | {"name": "sidecar", "resources": {}})
    if not hami:
        manifest["metadata"]["labels"]["hami.io/webhook"] = "ignore"
    cluster.run_to_end(manifest)
    logs = [cluster.kubectl("logs", "greedy", "-c", name) for name in ("main", "sidecar")]
    cluster.kubectl("delete", "pod", "greedy")
    return [len(re.findall(r"^nvidia\d+$", log, re.MULTILINE)) for log in logs]


def await_offer(cluster, node, offer):
    eventually(lambda: cluster.devices(node) == offer, f"{node} to offer {offer}", 120)


@contextmanager
def program_with(cluster, file, right, wrong):
    """Our program with one mistake. It gives up on a node after a minute, so that the story need not wait."""
    edits = {
        file: (right, wrong),
        "nodes/tasks/verify.py": ("_NODE_PATIENCE = 20 * 60", "_NODE_PATIENCE = 60"),
    }
    edits["nodes/tasks/add_ons.py"] = ("PATIENCE = 20 * 60", "PATIENCE = 60")
    for name, (old, new) in edits.items():
        path = cluster.folder / "components" / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
    yield
    cluster.install(CHECKOUT)


def test_without_the_operator_the_plugin_offers_the_cards(cluster, settings):
    apply(cluster, settings)
    cluster.fetch_kubeconfig()

    assert cluster.devices("whole-1") == {GPU: 2}
    assert "Registered device plugin for 'nvidia.com/gpu'" in cluster.kubectl(
        "logs", *OUR_PLUGIN, "--tail=-1"
    )
    assert run_example(cluster, "device-plugin") == ("whole-1", ["GPU 0: NVIDIA L40S "])
    assert verify(cluster)["failed"] == {}


def test_the_toolkit_gives_a_container_only_the_cards_that_the_kubelet_gave_it(cluster):
    assert device_files(cluster, "whole", {GPU: 1}) == [1, 0]
    assert device_files(cluster, "whole", {GPU: 2}) == [2, 0]
    assert device_files(cluster, "shared", {GPU: 1, "nvidia.com/gpumem": 1024}, hami=True) == [1, 0]


def test_a_variable_does_not_give_a_gpu_pod_the_nodes_rdma_adapters(cluster):
    cluster.lab.hosts["whole-1"].run(
        "cd /dev; mount -t tmpfs none infiniband; mknod infiniband/uverbs9 c 1 3"
    )
    place = {"runtimeClassName": "nvidia", "nodeSelector": {"gpucluster.io/pool": "whole"}}
    manifest = pod("mofed", "find /dev/", {GPU: 1}, restartPolicy="Never", **place)
    manifest["metadata"]["labels"]["hami.io/webhook"] = "ignore"
    [main] = manifest["spec"]["containers"]
    main["env"] = [{"name": "NVIDIA_MOFED", "value": "enabled"}]
    trusted = {"name": "trusted", "securityContext": {"capabilities": {"add": ["SYS_ADMIN"]}}}
    manifest["spec"]["containers"].append(main | trusted)

    cluster.run_to_end(manifest)

    ordinary, privileged = (cluster.kubectl("logs", "mofed", "-c", name) for name in ("main", "trusted"))
    assert "/dev/nvidiactl" in ordinary and "uverbs9" not in ordinary and "uverbs9" in privileged
    cluster.kubectl("delete", "pod", "mofed")


def test_a_plugin_without_our_runtime_class_finds_no_card(cluster):
    with program_with(cluster, "gpu/device_plugin.py", '"runtimeClassName": RUNTIME_CLASS,', ""):
        failed = cluster.up(check=False)
        assert failed.returncode != 0 and "nvidia-device-plugin" in failed.stdout
        assert "nvml init failed: ERROR_LIBRARY_NOT_FOUND" in cluster.kubectl("logs", *OUR_PLUGIN)

    cluster.up()
    assert cluster.devices("whole-1") == {GPU: 2}


def test_a_card_that_raises_a_critical_error_is_withdrawn_and_status_says_so(cluster):
    host = cluster.lab.hosts["whole-1"]
    host.run(tell_kernel(f"raise-xid {FIRST_CARD} 94"))  # A job's own fault, which upstream's list lacks.
    eventually(lambda: "Skipping event" in cluster.kubectl("logs", *OUR_PLUGIN), "the plugin to see it", 30)
    assert cluster.devices("whole-1") == {GPU: 2}

    host.run(tell_kernel(f"raise-xid {FIRST_CARD} 79"))

    await_offer(cluster, "whole-1", {GPU: 1})
    status, found = ask(cluster, "status")
    assert status == 1 and "whole-1" in found["problems"][0]
    host.reboot()
    await_offer(cluster, "whole-1", {GPU: 2})
    await_standing(cluster, "whole-1", "Healthy", False)


def test_under_the_operator_the_cards_are_labelled_and_sliced_in_time(cluster, settings):
    settings["addons"]["gpuOperator"]["enabled"] = True
    settings["pools"]["shared"]["gpu"] = L40S | {"mode": "time-slicing", "replicas": 3}

    apply(cluster, settings)

    assert (cluster.devices("whole-1"), cluster.devices("shared-1")) == ({GPU: 2}, {TURN: 6})
    wanted = {
        "feature.node.kubernetes.io/pci-10de.present": "true",
        "nvidia.com/gpu.product": "NVIDIA-L40S",
        "nvidia.com/gpu.sharing-strategy": "time-slicing",
        "nvidia.com/gpu.replicas": "3",
    }
    eventually(
        lambda: wanted.items() <= cluster.get("node", "shared-1")["metadata"]["labels"].items(), "labels"
    )
    assert run_example(cluster, "time-slicing") == ("shared-1", ["GPU 0: NVIDIA L40S "])
    assert verify(cluster)["failed"] == {}


def test_with_cdi_too_a_container_has_only_its_own_cards(cluster):
    assert device_files(cluster, "whole", {GPU: 1}) == [1, 0]
    assert device_files(cluster, "shared", {TURN: 1}) == [1, 0]


def test_a_pod_that_asks_for_two_turns_is_refused(cluster):
    cluster.apply(pod("twice", "true", {TURN: 2}, restartPolicy="Never", runtimeClassName="nvidia"))

    refusal = eventually(lambda: cluster.get("pod", "twice")["status"].get("message"), "the refusal", 60)

    assert "maximum request size for shared resources is 1" in refusal
    cluster.kubectl("delete", "pod", "twice")


def test_a_wrong_time_slicing_configuration_is_refused_and_the_right_one_follows(cluster, settings):
    settings["pools"]["shared"]["gpu"]["replicas"] = 4
    on_node = "--field-selector=spec.nodeName=shared-1"

    with program_with(cluster, "config/modes/time_slicing.py", '"replicas": pods', '"count": pods'):
        failed = apply(cluster, settings, check=False)
        assert failed.returncode != 0 and f"shared-1 should offer 8 {TURN}" in failed.stdout
        [plugin] = cluster.get("pods", *OPERATORS_PLUGIN, on_node)["items"]
        name = plugin["metadata"]["name"]
        eventually(
            lambda: "no replicas specified" in cluster.kubectl("logs", name, OPERATORS_PLUGIN[0]), "why"
        )

    cluster.up()
    await_offer(cluster, "shared-1", {TURN: 8})
    settle(cluster)
    assert cluster.planned() == {}
