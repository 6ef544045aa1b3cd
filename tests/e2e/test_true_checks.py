"""Slow operators, failing cards and edits by hand. No command calls a broken thing fine."""

import pytest

from lab.cluster import Cluster, eventually
from lab.site import HostSpec, Lab

from .stories import STORY, apply, fetch_by_name
from .test_before_and_after import ask, verify
from .watching import cordoned, history

pytestmark = [*STORY, pytest.mark.long]

HOSTS = {"cp-1": None, "gpu-1": "l40s", "gpu-2": "l40s", "vm-1": "a100"}
GPU, DRIVER = "nvidia.com/gpu", "/sys/bus/pci/drivers/nvidia"


@pytest.fixture(scope="module")
def cluster():
    with Lab([HostSpec(name, hardware) for name, hardware in HOSTS.items()]) as lab:
        yield Cluster(lab)


@pytest.fixture(scope="module")
def settings(cluster):
    shared = {"device": "l40s", "count": 2, "mode": "hami", "sharing": "exclusive"}
    whole = {"device": "a100-pcie-80gb", "count": 2, "mode": "passthrough"}
    return {
        "health": {"quarantine": False},  # Its node would otherwise repair the card that this story breaks.
        "pools": {
            "control": {"role": "control-plane", "nodes": cluster.nodes("cp-1")},
            "l40s": {"gpu": shared, "nodes": cluster.nodes("gpu-1", "gpu-2"), "taints": ["gpu:NoSchedule"]},
            "a100": {"gpu": whole, "nodes": cluster.nodes("vm-1")},
        },
    }


def operands_taking(seconds):
    slow = {"env": [{"name": "SIMULATED_START_SECONDS", "value": str(seconds)}]}
    return {"addons": {"gpuOperator": {"values": {"dcgmExporter": slow}}}}


def is_cordoned(cluster, name):
    return bool(cluster.get("node", name)["spec"].get("unschedulable"))


def test_verify_passes_at_once_after_an_up_with_slow_operands(cluster, settings):
    said = apply(cluster, settings | operands_taking(60)).stdout
    cluster.fetch_kubeconfig()

    assert verify(cluster)["failed"] == {}
    assert "nvidia-dcgm-exporter: 0 of 2 pods are ready" in said
    assert "gpu-1: rebooting: load the NVIDIA driver" in said and "Dial " not in said
    dns = cluster.get("pods", "--namespace=kube-system", "--selector=k8s-app=kube-dns")["items"]
    assert len({pod["spec"]["nodeName"] for pod in dns}) == 2


def test_a_lost_card_is_named_and_holds_up_no_other_edit(cluster, settings):
    host = cluster.lab.hosts["gpu-2"]
    card = host.run(f"ls {DRIVER} | grep : | tail -1").stdout.strip()
    host.run(f"echo {card} > {DRIVER}/unbind")
    assert f"{card} (10de:26b9, no driver) is not held" in cluster.gpucluster("check", check=False).stdout
    status, found = ask(cluster, "status")
    assert status == 1 and card in found["problems"][0]
    cluster.kubectl("delete", "pod", "--namespace=hami-system", "--field-selector=spec.nodeName=gpu-2")
    eventually(lambda: cluster.devices("gpu-2").get(GPU) == 1, "the plugin to miss the card")

    said = apply(cluster, settings | {"namespaces": {"team": {"quota": {"gpus": {"l40s": 1}}}}}).stdout

    assert f"warning: gpu-2 should offer 2 {GPU}, but offers" in said


def test_a_broken_node_stays_parked_until_it_is_mended(cluster, settings):
    entry, host = settings["pools"]["l40s"]["nodes"]["gpu-2"], cluster.lab.hosts["gpu-2"]
    entry["parked"] = True
    apply(cluster, settings)
    del entry["parked"]

    refused = apply(cluster, settings, check=False)

    assert "it stays parked" in refused.stdout and is_cordoned(cluster, "gpu-2")
    print(refused.stdout[-2500:])
    assert "has not passed its test" in cluster.gpucluster("status", check=False).stdout
    host.reboot()
    cluster.up()
    assert not is_cordoned(cluster, "gpu-2") and cluster.devices("gpu-2")[GPU] == 2


def test_a_driver_that_does_not_exist_drains_nothing(cluster, settings):
    pools = settings["pools"] | {"l40s": settings["pools"]["l40s"] | {"driver": {"version": "580.159.30"}}}

    with history(cluster, "nodes") as states:
        refused = apply(cluster, settings | {"pools": pools}, check=False)

    assert "no NVIDIA driver 580.159.30" in refused.stdout
    assert "no NVIDIA driver 580.159.30" in cluster.gpucluster("check", check=False).stdout
    assert not any(map(cordoned, states))


def test_a_switch_of_sharing_returns_each_node_with_its_new_count(cluster, settings):
    settings["pools"]["l40s"]["gpu"]["sharing"] = "fractional"

    with history(cluster, "nodes") as states:
        apply(cluster, settings)

    def serves(node):
        is_switched = node["metadata"]["labels"].get("gpucluster.io/gpu-sharing") == "fractional"
        offered = node["status"]["allocatable"].get(GPU)
        return not node["spec"].get("unschedulable") and offered == ("20" if is_switched else "2")

    assert all(any(map(serves, state)) for state in states if len(state) == len(HOSTS))
    status, found = ask(cluster, "status")
    assert (status, found["free"]) == (0, 6)


def test_check_finds_drift_in_the_cluster_and_its_advice_mends_it(cluster, settings):
    cluster.kubectl("taint", "node", "gpu-1", "gpu:NoSchedule-")
    cluster.kubectl("label", "node", "gpu-1", "gpucluster.io/pool-")
    cluster.kubectl("delete", "deployment", "hami-scheduler", "--namespace=hami-system")
    # Real flannel keeps a node's range under /run, which a reboot empties. The simulated one does not.
    forget = "r! /etc/cni/net.d/10-flannel.conflist"
    cluster.lab.hosts["gpu-2"].run(
        "mkdir -p /etc/tmpfiles.d; cat > /etc/tmpfiles.d/flannel.conf", input=forget
    )
    cluster.kubectl("delete", "node", "gpu-2")
    cluster.lab.hosts["gpu-2"].run("systemctl restart kubelet")
    eventually(lambda: "gpu-2" in cluster.kubectl("get", "nodes"), "the Node to be made anew")
    assert cluster.get("node", "gpu-2")["metadata"]["labels"]["gpucluster.io/gpu-sharing"] == "fractional"

    found = cluster.gpucluster("check", check=False)

    print(found.stdout)
    for words in (
        "set the taint gpu:NoSchedule",
        "gpucluster.io/pool=l40s",
        "lost its Deployment hami-scheduler",
    ):
        assert found.returncode == 1 and words in found.stdout
    for entry in settings["pools"]["l40s"]["nodes"].values():
        entry["generation"] = 1
    apply(cluster, settings, "--refresh")
    cluster.gpucluster("check")
    assert fetch_by_name(cluster, "gpu-2", "cp-1") == "hello"
    assert cluster.planned() == {}


def test_verify_still_passes_at_once_with_parked_nodes_switched_off(cluster, settings):
    settings["pools"]["l40s"]["nodes"]["gpu-2"]["parked"] = True
    settings["pools"]["a100"]["nodes"]["vm-1"]["parked"] = True
    apply(cluster, settings)
    for name in ("gpu-2", "vm-1"):
        cluster.lab.hosts[name].kill()
    eventually(lambda: cluster.kubectl("get", "nodes").count("NotReady") == 2, "both to fall silent")
    slow = operands_taking(60)
    slow["addons"]["kubevirt"] = {
        "values": {"configuration": {"developerConfiguration": {"useEmulation": True}}}
    }

    settings["pools"]["a100"]["taints"] = ["vm:NoSchedule"]  # So that virt-handler rolls.

    apply(cluster, settings | slow)

    assert verify(cluster)["failed"] == {}
