import json
import random
from dataclasses import asdict

import pytest

from components.health import baseline, dcgm
from components.health.pairing import compare

NODES = [f"n{index:02}" for index in range(16)]


def fabric(slow_nodes=(), slow_links=(), slow=90, seed=0):
    chance = random.Random(seed)

    def measure(pairs):
        assert len({node for pair in pairs for node in pair}) == 2 * len(pairs)
        return {
            pair: slow if {*pair} & {*slow_nodes} or {*pair} in slow_links else chance.uniform(340, 380)
            for pair in pairs
        }

    return measure


@pytest.mark.parametrize("culprit", NODES)
def test_one_slow_node_of_16_is_named_in_two_rounds(culprit):
    found = compare(NODES, fabric([culprit]))

    assert (set(NODES) - found.good, found.slow_links, found.rounds) == ({culprit}, [], 2)


@pytest.mark.parametrize("seed", range(200))
def test_slow_or_dead_nodes_are_named_and_no_others_in_few_rounds(seed):
    chance = random.Random(seed)
    nodes = [f"n{index}" for index in range(chance.randrange(3, 70))]
    culprits = set(chance.sample(nodes, chance.randint(0, len(nodes) // 3)))

    found = compare(nodes, fabric(culprits, slow=chance.choice([0, 90, 250]), seed=seed))

    assert set(nodes) - found.good == culprits and not found.slow_links and found.rounds <= 6


def test_a_slow_path_between_two_good_nodes_is_named_as_a_link():
    found = compare(NODES, fabric(slow_links=[{"n03", "n04"}]))

    assert (found.good, found.slow_links) == (set(NODES), [("n03", "n04")])


def test_a_pool_that_is_slow_as_a_whole_shows_only_against_a_baseline_and_a_dead_one_always():
    assert compare(NODES, fabric(NODES)).good == set(NODES)
    assert compare(NODES, fabric(NODES), baseline=360).good == set()
    assert compare(NODES[:2], fabric(NODES, slow=0)).good == set()


def report(*results, summary="Pass", **more):
    test = {"name": "memory", "results": list(results), "test_summary": {"status": summary, **more}}
    entities = [{"entity_group": "GPU", "entities": [{"entity_id": 1, "serial_num": "165"}]}]
    body = {"test_categories": [{"category": "Hardware", "tests": [test]}]}
    return json.dumps({"DCGM Diagnostic": body, "entity_groups": entities}, indent="\t")


def result(index, status, *warnings):
    said = {"warnings": [{"warning": text, "error_id": 4} for text in warnings]} if warnings else {}
    return {"entity_group": "GPU", "entity_group_id": 1, "entity_id": index, "status": status, **said}


def test_dcgm_names_the_card_that_failed():
    log = report(result(0, "Pass"), result(1, "Fail", "A DBE."), summary="Fail")

    assert dcgm.parse(f"Started host engine\n{log}\n").failures == [
        "memory failed on GPU 1 (serial 165): A DBE."
    ]
    assert dcgm.parse(report(result(0, "Pass"), result(1, "Skip"))) == dcgm.Diagnosis(["memory"])
    assert dcgm.parse(report(result(0, "Pass"), summary="Fail", warnings=[{"warning": "x"}])).failures


@pytest.mark.parametrize(
    "log",
    [
        "",
        "Error: unable to establish a connection to the specified host: localhost",
        '{"DCGM Diagnostic": {"runtime_error": "Cannot run diagnostic: MIG configuration"}}',
        '{"DCGM Diagnostic": {"test_categories": 7}}',
        report(result(0, "Skip"), summary="Skip"),
        report(result(0, "Pass"))[:-40],
    ],
)
def test_diagnostics_that_did_not_run_neither_pass_nor_blame_a_card(log):
    found = dcgm.parse(log)

    assert found.trouble and not found.failures


FIGURES = baseline.PoolFigures("10de:2330", 8, True, {"a": 450.0}, {"a b": 360.0})
REPORT = json.dumps({"format": 1, "pools": {"h100": asdict(FIGURES)}}, indent=2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_baseline_serves_a_pool_of_the_same_hardware_however_it_was_saved(encoding):
    earlier = baseline.parse(REPORT.replace("\n", "\r\n").encode(encoding))

    assert baseline.for_pool(earlier, "delivery", baseline.PoolFigures("10de:2330", 8, True)) == FIGURES
    assert baseline.for_pool(earlier, "h100", baseline.PoolFigures("10de:2330", 4, True)) is None


@pytest.mark.parametrize(
    "text",
    ["", "[]", "[" * 100_000, REPORT[:-9], REPORT.replace("450.0", "NaN"), REPORT.replace(": 1,", ": 2,")],
)
def test_a_bad_baseline_is_refused(text):
    with pytest.raises(baseline.BadBaseline):
        baseline.parse(text.encode())


@pytest.mark.parametrize(("severity", "blames"), [(2, True), (5, False), (6, False)])
def test_a_card_that_needs_only_a_reset_or_a_setting_is_not_sent_to_service(severity, blames):
    failed = result(1, "Fail") | {"warnings": [{"warning": "x", "error_severity": severity}]}

    assert dcgm.parse(report(failed, summary="Fail")).blames_a_card == blames
