"""The labels and taints that gShare selects on."""

from components.platforms import gshare

from .stacks import pool, stack_of

POOLS = {
    "shared": pool(),
    "whole": pool(sharing="exclusive"),
    "plain": pool("device-plugin"),
    "cpu": {},
    "nas": {"role": "storage"},
}
GPU = {"gpu": "on", "gshare.io/gpu": "true"}


def test_each_kind_of_node_gets_its_labels():
    stack = stack_of(POOLS, platforms=["gshare"])
    assert {node.name: gshare.node_labels(stack, node) for node in stack.nodes} == {
        "cp": {"gshare.io/node-type": "cpu"},
        "cpu-1": {"gshare.io/node-type": "cpu"},
        "nas-1": {"gshare.io/node-type": "storage", "gshare.io/role": "storage"},
        "plain-1": {},
        "shared-1": GPU | {"gshare.io/gpu-mode": "fractional"},
        "whole-1": GPU | {"gshare.io/gpu-mode": "exclusive"},
    }


def test_only_the_storage_node_is_tainted():
    stack = stack_of(POOLS, platforms=["gshare"])
    taints = [
        (node.name, t.key, t.value, t.effect) for node in stack.nodes for t in gshare.node_taints(stack, node)
    ]
    assert taints == [("nas-1", "gshare.io/role", "storage", "NoSchedule")]


def test_a_single_machine_takes_gpu_and_cpu_work():
    stack = stack_of({"control": pool(role="control-plane")}, platforms=["gshare"])
    both = GPU | {"gshare.io/gpu-mode": "fractional", "gshare.io/node-type": "cpu"}
    assert gshare.node_labels(stack, stack.nodes[0]) == both


def test_nothing_is_added_without_the_platform():
    stack = stack_of(POOLS)
    assert not any(gshare.node_labels(stack, node) or gshare.node_taints(stack, node) for node in stack.nodes)
