import random

import pytest

from components.agent.shared.quantities import mebibytes
from components.config.derived.offers import gpu_pools
from components.teams import quotas

from ..gpu.stacks import EVERY_MODE, findings, pool, stack_of

H100 = {
    "gpu": {"device": "h100-sxm", "count": 8, "mode": "passthrough"},
    "hostDevices": [{"device": "15b3:1021", "count": 8}],
}


def team(pools, **quota):
    stack = stack_of(pools, namespaces={"team": {"quota": quota}})
    return stack, stack.namespaces["team"]


def test_without_a_gpu_quota_nothing_is_held_back():
    given = team(EVERY_MODE, cpu=8, storage="1Ti")

    assert quotas.total_limits(*given) == {"requests.cpu": "8", "requests.storage": "1Ti"}
    assert quotas.pool_policy(*given) is None
    assert quotas.default_requests(given[1].quota) == {"cpu": "100m"}


def test_an_unlisted_pool_means_none_and_so_do_its_switches_and_adapters():
    assert quotas.total_limits(*team(EVERY_MODE | {"vm": H100}, gpus={"sliced": 3})) == {
        "requests.nvidia.com/mig-1g.10gb": "3",
        "requests.nvidia.com/gpu": "0",
        "requests.nvidia.com/gpu.shared": "0",
        "requests.nvidia.com/GH100_H100_SXM5_80GB": "0",
        "requests.nvidia.com/GH100_H100_NVSWITCH": "0",
        "requests.mellanox.com/cx7_ib_pf": "0",
        "requests.rdma/hca": "0",
    }


def test_a_pools_quota_comes_with_its_switches_and_adapters():
    limits = quotas.total_limits(*team({"vm": H100}, gpus={"vm": 8}))
    assert limits == {"requests.nvidia.com/GH100_H100_SXM5_80GB": "8"}


def test_switches_that_two_pools_offer_are_held_to_the_teams_pool():
    other = H100 | {"gpu": H100["gpu"] | {"device": "h200-sxm"}}
    rules = quotas.pool_policy(*team({"a": H100, "b": other}, gpus={"a": 8}))["validations"]
    assert [rule["message"].partition(":")[0] for rule in rules] == [
        f"This namespace has {name} only in a"
        for name in ("mellanox.com/cx7_ib_pf", "nvidia.com/GH100_H100_NVSWITCH")
    ]


def test_hami_gets_its_memory_in_mib():
    limits = quotas.total_limits(*team({"a": pool()}, gpuMemory="1.5Gi", gpuCores=0))
    assert limits == {"limits.nvidia.com/gpumem": "1536", "limits.nvidia.com/gpucores": "0"}


@pytest.mark.parametrize(
    ("text", "mib"), [("1Gi", 1024), ("1G", 953), ("2048Ki", 2), ("0", 0), ("1Ti", 1 << 20)]
)
def test_quantities(text, mib):
    assert mebibytes(text) == mib


@pytest.mark.parametrize("seed", range(40))
def test_each_pool_is_held_to_its_own_count(seed):
    dice = random.Random(seed)
    pools = dict(dice.sample(sorted(EVERY_MODE.items()), dice.randint(1, 5)))
    counts = {name: dice.randint(0, 3) for name in dice.sample(sorted(pools), dice.randint(1, len(pools)))}
    stack, quota = team(pools, gpus=counts)
    rules = (quotas.pool_policy(stack, quota) or {}).get("validations", [])

    for name, resources in gpu_pools(stack).items():
        key = f"requests.{resources.gpu}"
        most = int(quotas.total_limits(stack, quota)[key])
        for text in (rule["expression"] for rule in rules if f"has {resources.gpu} only" in rule["message"]):
            if f'"{name}"' not in text:
                most = 0
            elif "priority" in text:
                most = min(most, int(quotas.pool_quotas(stack, quota)[f"pool-{name}"]["hard"][key]))
        assert most == counts.get(name, 0)


@pytest.mark.parametrize(
    ("quota", "found"),
    [
        ({"gpus": {"a": 11}}, "the quotas of x and y come to 22, and the nodes offer 20."),
        ({"gpuMemory": "64Gi"}, "the quotas of x and y come to 131072Mi, and the nodes offer 98304Mi."),
        ({"gpuCores": 101}, "the quotas of x and y come to 202, and the nodes offer 200."),
        ({"gpus": {"a": 10}, "gpuMemory": "48Gi", "gpuCores": 100}, None),
    ],
)
def test_more_than_the_hardware_is_a_warning(quota, found):
    given = findings({"a": pool()}, namespaces={name: {"quota": quota} for name in "xy"})
    assert [(item.found, item.warning) for item in given] == ([(found, True)] if found else [])


@pytest.mark.parametrize(
    ("mode", "quota", "found"),
    [
        ("hami", {"gpus": {"b": 1}}, "there is no GPU pool called b."),
        ("hami", {"gpuMemory": 24000}, "24000 is less than 1Mi."),
        ("hami", {"gpuMemory": "0.5M"}, "0.5M is less than 1Mi."),
        ("hami", {"memory": "512m"}, "512m is less than 1Mi."),
        ("device-plugin", {"gpuCores": 50}, "only HAMi counts this, and no pool has that mode."),
    ],
)
def test_what_cannot_be_enforced_is_refused(mode, quota, found):
    given = findings({"a": pool(mode)}, namespaces={"x": {"quota": quota}})
    assert [(item.found, item.warning) for item in given] == [(found, False)]
