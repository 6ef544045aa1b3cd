import pytest

from components.agent.actions import vitals

GPU, SMALL, LARGE = "nvidia.com/gpu", "nvidia.com/mig-1g.10gb", "nvidia.com/mig-3g.40gb"


def holder(team, limits, phase="Running"):
    spec = {"nodeName": "n", "containers": [{"resources": {"limits": limits}}]}
    return {"metadata": {"namespace": team}, "spec": spec, "status": {"phase": phase}}


@pytest.mark.parametrize(
    ("offered", "promised", "held", "cards"),
    [
        pytest.param({GPU: "2"}, 2, {GPU: "1"}, 1, id="whole cards"),
        pytest.param({GPU: "1"}, 2, {GPU: "1"}, 1, id="the other card has failed"),
        pytest.param({GPU: "8"}, 8, {GPU: "1"}, 0.25, id="time slices"),
        pytest.param({SMALL: "14"}, 14, {SMALL: "7"}, 1, id="one size of slice"),
        pytest.param({SMALL: "8", LARGE: "2"}, 8, {LARGE: "1"}, 3 / 7, id="two sizes of slice"),
    ],
)
def test_a_slice_counts_as_its_part_of_a_card_and_an_ended_pod_as_nothing(offered, promised, held, cards):
    node = {"metadata": {}, "status": {"allocatable": offered}}
    spec = {"metrics": {"gpu": {"resource": next(iter(offered)), "count": 2, "promised": promised}}}
    running = [holder("a", held), holder("done", held, "Succeeded"), holder("web", {"cpu": "1"})]

    assert vitals._cards_by_team(node, running, spec) == {"a": pytest.approx(cards)}
