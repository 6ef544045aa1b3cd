"""What a preview refuses, and what it warns of."""

import pytest

from .stacks import EVERY_MODE, NO_OPERATOR, findings, pool, stack_of, values

BY_OPERATOR = {"install": "operator"}
MIXED = {"a": pool(), "b": pool("device-plugin")}
SLICED = {"a": pool("mig", "h100-sxm", profile="1g.10gb")}
PLUGIN_ON = values("gpuOperator", "devicePlugin.enabled", True)
BESIDE_HAMI = {"nvidia.com/gpu.deploy.device-plugin": "true"}
NODE_CONFIG = "devicePlugin.nodeConfiguration.config"

POOL_ERRORS = [
    (pool(device="h100"), "gpu.device", "h100-sxm, h100-pcie or h100-nvl"),
    (pool(device="l40x"), "gpu.device", "l40"),
    (pool(device="1002:740f"), "gpu.device", "not NVIDIA's"),
    (pool(device="10de:233"), "gpu.device", "not a PCI id"),
    (pool(count=0), "gpu.count", "1"),
    (pool(splitCount=0), "gpu.splitCount", "1"),
    (pool(memoryScaling=0), "gpu.memoryScaling", "0"),
    (pool("time-slicing", replicas=1), "gpu.replicas", "2"),
    (pool(replicas=2), "gpu.replicas", "belongs to mode time-slicing"),
    (pool(profile="1g.10gb"), "gpu.profile", "mig or vgpu"),
    (pool(addresses=["18:00.0"]), "gpu.addresses", "passthrough or vgpu"),
    (pool("device-plugin", sharing="exclusive"), "gpu.sharing", "belongs to mode hami"),
    (pool("passthrough", splitCount=2), "gpu.splitCount", "belongs to mode hami"),
    (pool("passthrough", resourceName="h100"), "gpu.resourceName", "nvidia.com/h100"),
    (pool("passthrough", addresses=["18:00", "19:00.0"]), "gpu.addresses[0]", "not a PCI address"),
    (pool(sharing="exclusive", splitCount=4), "gpu.splitCount", "nothing to divide"),
    (pool("mig", profile="1g.10gb"), "gpu.device", "no MIG profiles"),
    (pool("mig", "a30"), "gpu.profile", "1g.6gb, 2g.12gb or 4g.24gb"),
    (pool("mig", "h100-sxm", profile="1g.5gb"), "gpu.profile", "7g.80gb"),
    (pool("passthrough", rdma=True), "rdma", "hostDevices"),
    ({"rdma": True}, "rdma", "no GPUs"),
    (pool(labels={"gpu": "off"}), "labels.gpu", '"on"'),
]


def only(found, key, words, warning):
    assert [(finding.key, finding.warning) for finding in found] == [(key, warning)]
    assert words in str(found[0])


def test_the_supported_combinations_have_no_findings():
    assert findings(EVERY_MODE) == []
    assert findings(MIXED, addons=NO_OPERATOR) == []
    assert findings(MIXED, addons=PLUGIN_ON) == []
    assert findings({"a": pool(), "b": pool("device-plugin", driver=BY_OPERATOR)}) == []


@pytest.mark.parametrize(("given", "key", "words"), POOL_ERRORS)
def test_a_pool_that_cannot_work_is_refused(given, key, words):
    only(findings({"a": given}), f"pools.a.{key}", words, warning=False)


def test_ids_and_addresses_are_read_as_tools_print_them():
    addresses = ["18:00.0", "00000000:2A:00.0"]
    gpu = stack_of({"a": pool("passthrough", " [10DE:26B9]", addresses=addresses)}).pools["a"].gpu
    assert (gpu.device, gpu.addresses) == ("10de:26b9", ["0000:18:00.0", "0000:2a:00.0"])


@pytest.mark.parametrize(
    ("given", "key"),
    [
        (pool(driver=BY_OPERATOR), "driver.install"),
        (pool("device-plugin", driver=BY_OPERATOR), "driver.install"),
        (pool("time-slicing"), "gpu.mode"),
        (SLICED["a"], "gpu.mode"),
    ],
)
def test_what_needs_the_operator_is_refused_without_it(given, key):
    only(findings({"a": given}, addons=NO_OPERATOR), f"pools.a.{key}", "GPU Operator", warning=False)


def test_the_operator_runs_one_driver_and_hami_knows_one_place_for_it():
    versions = {"a": "580.126.20", "b": "595.91.07"}
    pools = {name: pool(driver=BY_OPERATOR | {"version": version}) for name, version in versions.items()}
    only(findings(pools), "pools.b.driver.version", "580.126.20", warning=False)
    pools = {"a": pool(), "b": pool(driver=BY_OPERATOR)}
    only(findings(pools), "pools.b.driver.install", "one place", warning=False)


@pytest.mark.parametrize(
    ("pools", "addon", "key", "value", "words"),
    [
        (MIXED, "gpuOperator", "devicePlugin.enabled", False, "b would offer no GPUs"),
        (SLICED, "gpuOperator", "migManager.enabled", False, "a would offer no GPUs"),
        (SLICED, "gpuOperator", "mig.strategy", "none", "no MIG slice"),
        ({"a": pool(driver=BY_OPERATOR)}, "gpuOperator", "driver.enabled", False, "no GPUs"),
        (MIXED, "gpuOperator", "driver.version", 570.1, "quotes"),
        (MIXED, "gpuOperator", "cdi.nriPluginEnabled", True, "RuntimeClass"),
        (MIXED, "hami", "devicePlugin.enabled", False, "no hami pool"),
        (MIXED, "hami", "namespaceOverride", "kube-system", "hami-system"),
        (MIXED, "hami", "devicePlugin.deviceSplitCount", "many", "whole number"),
        (MIXED, "hami", "devicePlugin.nvidiaNodeSelector", {"gpu": "yes"}, "off a-1"),
        (MIXED, "hami", NODE_CONFIG, "{nodeconfig: []}", "could not read"),
        (MIXED, "hami", NODE_CONFIG, "[]", "no list"),
        (MIXED, "hami", NODE_CONFIG, '{"nodeconfig": [{"name": "a-1", "devicesplitcount": "4"}]}', "a-1"),
    ],
)
def test_an_override_that_leaves_cards_unserved_is_refused(pools, addon, key, value, words):
    only(
        findings(pools, addons=values(addon, key, value)),
        f"addons.{addon}.values.{key}",
        words,
        warning=False,
    )


@pytest.mark.parametrize(
    ("addon", "key", "value", "words"),
    [
        ("gpuOperator", "toolkit.enabled", True, "second owner"),
        ("hami", "devicePlugin.nvidiaNodeSelector", {"gpu": None, "gpucluster.io/gpu-mode": None}, "on b-1"),
        ("hami", "devicePlugin.nodeConfiguration.externalConfigName", "mine", "splitCount"),
        ("hami", NODE_CONFIG, '{"nodeconfig": [{"name": "b-1"}]}', "no hami pool has a node b-1"),
    ],
)
def test_a_risky_override_is_a_warning(addon, key, value, words):
    only(
        findings(MIXED, addons=values(addon, key, value)), f"addons.{addon}.values.{key}", words, warning=True
    )


def test_nvidias_plugin_beside_hamis_is_a_warning():
    shared = {"a": pool(labels=BESIDE_HAMI)}
    assert findings(shared) == []
    only(findings(shared, addons=PLUGIN_ON), "pools.a", "Two plugins would own each card", warning=True)
    only(findings(MIXED | shared), "pools.a", "on a-1", warning=True)
    key = "addons.gpuOperator.values.devicePlugin.enabled"
    only(findings({"a": pool()}, addons=PLUGIN_ON), key, "kept off all of them", warning=True)


def test_the_plain_plugin_on_hamis_nodes_is_a_warning():
    key = "template.spec.nodeSelector"
    found = findings(MIXED, addons=NO_OPERATOR | values("devicePlugin", key, None))
    only(found, f"addons.devicePlugin.values.{key}", "on a-1, so two plugins", warning=True)


def test_gpus_that_pods_or_gshare_cannot_reach_are_a_warning():
    control = pool(role="control-plane", schedulable=False)
    only(findings({"control": control, "b": {}}), "pools.control.schedulable", "taint", warning=True)
    only(findings(MIXED, platforms=["gshare"]), "pools.b.gpu.mode", "sharing: exclusive", warning=True)


@pytest.mark.parametrize(
    ("pools", "words"),
    [
        ({"a": pool(device="v100-sxm-32gb", driver=BY_OPERATOR)}, "needs branch 580"),
        ({"a": pool(driver=BY_OPERATOR | {"branch": "580"})}, "needs branch 580"),
        (
            {
                "a": pool(device="v100-sxm-32gb", driver=BY_OPERATOR | {"version": "580.126.20"}),
                "b": pool(device="b200", driver=BY_OPERATOR | {"modules": "open"}),
            },
            "open modules lack this card",
        ),
    ],
)
def test_the_one_driver_container_must_suit_each_pool(pools, words):
    only(findings(pools), "pools.a.driver", words, warning=False)


def test_the_operator_without_feature_discovery_is_a_warning():
    found = findings({"a": pool()}, addons=values("gpuOperator", "nfd.enabled", False))
    only(found, "addons.gpuOperator.values.nfd.enabled", "Node Feature Discovery", warning=True)
