import json
import random

import pytest

from components.agent.kubernetes.slots import DEFERRED_CHANGE, Slot, in_the_way


def test_an_ordinary_slot_has_no_key_that_an_older_agent_would_refuse():
    assert json.loads(str(Slot("x", 1, False))).keys() == {"reason", "until", "control_plane", "failed"}


@pytest.mark.parametrize("seed", range(30))
def test_in_any_order_deferred_nodes_keep_to_each_limit_and_all_finish(seed):
    choose, taken = random.Random(seed), {}
    limits = {"": choose.randint(1, 3), "h100": choose.randint(1, 2)}
    left = {name: choose.choice(list(limits)) for name in "abcdefgh"}
    busy = set(choose.sample(sorted(left), 5))
    for _ in range(2000):
        if not left:
            return
        node, pool = choose.choice(sorted(left.items()))
        busy -= {node} if choose.random() < 0.2 else set()
        if node in taken and not taken[node].waiting:
            del taken[node], left[node]
        elif not in_the_way(taken, node, False, limits[pool], 0, DEFERRED_CHANGE, pool):
            taken[node] = Slot("", 9, False, waiting=node in busy, pool=pool)
        assert sum(slot.pool == pool for slot in taken.values()) <= limits[pool]
    pytest.fail(f"{left} never finished")


@pytest.mark.parametrize("is_control_plane", [False, True])
def test_a_deferred_change_waits_while_a_node_of_the_other_kind_is_out(is_control_plane):
    def ahead(**state):
        other = {"other": Slot("x", 9e9, not is_control_plane, **state)}
        return in_the_way(other, "w", is_control_plane, 5, 0, DEFERRED_CHANGE)

    assert (ahead(), ahead(failed=True), ahead(waiting=True)) == (["other"], ["other"], [])
