import pytest

from components.config.loading.load import load_file
from components.nodes.requests.roster import roster_request

from ..files import errors_in, write


def stack_file(folder, health="{}", parked="false"):
    nodes = f"{{'g-[01-11]': '192.0.2.[21-31]', x: {{address: 192.0.2.50, parked: {parked}}}}}"
    pools = f"{{c: {{role: control-plane, nodes: {{c: 192.0.2.11}}}}, g: {{gpu: {{device: l40s, count: 2}}, nodes: {nodes}}}}}"  # noqa: E501
    return write(folder, f"health: {health}\npools: {pools}")


@pytest.mark.parametrize(
    ("limit", "parked", "most"),
    [("", "no", 3), ("", "yes", 2), ("1%", "no", 1), ("50 %", "no", 6), ("100%", "no", 12), ("5", "no", 5)],
)
def test_the_limit_is_a_share_of_the_unparked_nodes_or_a_number(tmp_path, limit, parked, most):
    stack = load_file(stack_file(tmp_path, f"{{maxQuarantined: {limit}}}", parked)).stack

    assert roster_request(stack)["mostQuarantined"] == {"g": most}


@pytest.mark.parametrize("limit", ["0", "0%", "101%", "-1", "half", "0.25", "[1]"])
def test_a_limit_that_makes_no_sense_is_refused(tmp_path, limit):
    [error] = errors_in(stack_file(tmp_path, f"{{maxQuarantined: {limit}}}"))

    assert error.startswith("2 health.maxQuarantined: ")


@pytest.mark.parametrize(
    ("written", "parked", "reason"),
    [("true", True, ""), ("'false'", False, ""), ("off", False, ""), ("' RMA  4711 '", True, "RMA 4711")],
)
def test_parked_takes_a_reason(tmp_path, written, parked, reason):
    node = load_file(stack_file(tmp_path, parked=written)).stack.nodes[-1]

    assert (node.parked, node.parked_for) == (parked, reason)


@pytest.mark.parametrize("written", ["flase", "fals", "none", "[a]", "x" * 201])
def test_a_slip_in_typing_false_parks_no_node(tmp_path, written):
    [error] = errors_in(stack_file(tmp_path, parked=written))

    assert ".parked: " in error
