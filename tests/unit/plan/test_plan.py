import copy
import random

import pytest
from markdown_it import MarkdownIt
from pydantic import SecretStr

from components.agent.shared.merge import deep_merge
from components.plan.model import Item, Plan
from components.plan.render import as_markdown, as_text

from ..engine import example, run
from .previews import plan_for

pytestmark = pytest.mark.usefixtures("offline")

MIXED = example("mixed") | {"monitoring": {}}
H100, ALL = ["h100-01", "h100-02"], ["restart", "drain", "reboot"]
EVERY = ["cp-1", *H100, "l40s-01"]


def edited(edit):
    return deep_merge(copy.deepcopy(MIXED), edit)


def l40s(**edit):
    return {"pools": {"l40s": edit}}


@pytest.mark.parametrize(
    ("edit", "nodes", "may", "out"),
    [
        ({}, [], [], 0),
        (l40s(labels={"a": "b"}), ["l40s-01"], [], 0),
        (l40s(taints=["a:NoExecute"]), ["l40s-01"], ["drain"], 2),
        ({"pools": {"h100": {"taints": ["a:NoExecute"]}}}, H100, ["drain"], 16),
        (l40s(gpu={"splitCount": 4}), ["l40s-01"], ["restart"], 0),
        (l40s(kubelet={"systemReserved": {"cpu": "1"}}), ["l40s-01"], ["restart"], 0),
        (
            l40s(kubelet={"systemReserved": {"cpu": "1"}, "cpuManagerPolicy": "static"}),
            ["l40s-01"],
            ALL[:2],
            2,
        ),
        (l40s(driver={"branch": "595"}), ["l40s-01"], ALL, 2),
        (l40s(driver={"branch": "595"}, hold=True), ["l40s-01"], [], 0),
        (l40s(gpu={"mode": "passthrough"}), ["l40s-01"], ALL, 2),
        (l40s(nodes={"l40s-01": {"address": "192.0.2.31", "parked": True}}), ["l40s-01"], ["drain"], 2),
        (l40s(nodes={"l40s-02": "192.0.2.32"}), ["l40s-02"], ["reboot"], 0),
        ({"pools": {"h100": {"kernelArguments": ["quiet"]}}}, H100, ALL, 8),
        ({"maintenance": {"osUpdates": "now", "maxUnavailable": 2}}, EVERY, ALL, 16),
        ({"maintenance": {"osUpdates": "now", "maxUnavailable": "100%"}}, EVERY, ALL, 18),
        ({"maintenance": {"osUpdates": "now"}, **l40s(maxUnavailable=1)}, EVERY, ALL, 10),
        ({"maintenance": {"osUpdates": "now", "reboot": False}}, EVERY, ALL[:2], 8),
        ({"kubernetes": {"version": "1.36.6"}}, EVERY, ALL[:2], 8),
        ({"kubernetes": {"apiNames": ["api.example.com"]}}, ["cp-1"], ["restart"], 0),
        ({"monitoring": {"prometheus": "install"}}, EVERY, [], 0),
        ({"ssh": {"port": 2222}}, [], [], 0),
    ],
)
def test_an_edit_names_its_nodes_and_what_it_may_cost(edit, nodes, may, out):
    plan = plan_for(MIXED, edited(edit))

    assert {item.subject: item.may for item in plan.nodes} == dict.fromkeys(nodes, may)
    assert (plan.gpus_out_at_once, plan.refused) == (out, [])


def test_a_new_secret_is_named_on_its_node_alone_and_is_in_no_input_of_a_resource():
    def with_token(text):
        return edited(l40s(host={"files": {"/etc/site/token": {"secret": SecretStr(text)}}}))

    [item] = plan_for(with_token("the old one"), with_token("the new one")).nodes

    assert item.subject == "l40s-01" and "may be the file /etc/site/token" in item.details[0]
    assert plan_for(with_token("the old one"), with_token("the old one")).nodes == []
    assert "the new one" not in repr(run(with_token("the new one")).inputs)


def test_what_an_earlier_run_or_a_hold_left_undone_may_cost_everything():
    for plan in (plan_for(MIXED, MIXED, unfinished="l40s-01"), plan_for(edited(l40s(hold=True)), MIXED)):
        assert [(item.subject, item.may) for item in plan.nodes] == [("l40s-01", ALL)] and plan.disrupts


def test_removals_come_first_with_the_capacity_that_goes():
    after = edited({"pools": {"h100": {"labels": {"a": "b"}}}})
    del after["pools"]["l40s"], after["namespaces"]["vms"]

    plan = plan_for(MIXED, after)

    assert as_text(plan).splitlines()[2:4] == [
        "REMOVED",
        "  l40s-01 is drained, deleted from the cluster and RESET.",
    ]
    actions = {item.subject: item.action for item in plan.removed}
    assert (actions["add-on hami"], actions["Namespace vms"]) == (
        "is UNINSTALLED",
        "leaves the stack, and stays in the cluster",
    )
    assert (plan.capacity["GPU cards"], plan.capacity["nvidia.com/gpu"]) == ((18, 16), (20, 0))


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ({"backup": {"copyToHost": False}}, "backup.copyToHost"),
        ({"protect": False}, "protect is false"),
        ({"retire": ["old-1"]}, "old-1 is under retire"),
        ({"maintenance": {"evictJobs": True}}, "evictJobs is true"),
        ({"backup": {"enabled": False}}, "backup.enabled is false"),
        ({"namespaces": {"vms": {"deleteOnRemoval": True}}}, "vms.deleteOnRemoval is true"),
        ({"namespaces": {"vms": {"podSecurity": "privileged"}}}, "vms is privileged"),
        ({"namespaces": {"vms": {"isolated": False}}}, "vms.isolated is false"),
        ({"namespaces": {"vms": {"priorityClasses": ["urgent"]}}}, "priority class urgent"),
        ({"network": {"openNfsServers": ["203.0.113.5/32"]}}, "openNfsServers has 203.0.113.5/32"),
        ({"monitoring": {"clients": ["grafana"]}}, "monitoring.clients has grafana"),
    ],
)
def test_a_guard_comes_first_in_the_plan_that_lowers_it_and_in_no_later_one(edit, words):
    verdict, _, title, first = as_text(plan_for(MIXED, edited(edit))).splitlines()[:4]

    assert "lowers a guard" in verdict and title == "GUARDS LOWERED" and words in first
    assert plan_for(edited(edit), edited(edit)).changes == 0


def test_a_withdrawn_kubeconfig_is_named():
    after = edited({})
    del after["namespaces"]["vms"]
    assert "the kubeconfig of vms is WITHDRAWN." in as_text(plan_for(MIXED, after))


def test_what_the_hosts_or_the_roster_will_refuse_is_said():
    renamed = edited({})
    renamed["pools"]["l40s"]["nodes"] = {"other": "192.0.2.31"}

    for after, words in (
        (edited({"kubernetes": {"podCidr": "10.200.0.0/16"}}), '`kubernetes.podCidr` is now "10.200.0.0/16"'),
        (edited(l40s(hold=True, gpu={"mode": "passthrough"})), "cannot switch its mode"),
        (renamed, "l40s-01 is back as other"),
    ):
        assert words in plan_for(MIXED, after).refused[0]


def test_a_hold_does_not_stop_a_change_that_has_begun():
    assert plan_for(MIXED, edited(l40s(hold=True)), unfinished="l40s-01").nodes[0].may == ALL


def test_kube_proxy_is_named_where_it_restarts():
    plan = plan_for(MIXED, edited({"kubernetes": {"patches": {"kubeProxy": {"mode": "nftables"}}}}))
    assert [item.subject for item in plan.add_ons] == ["kube-proxy"]


def test_an_add_ons_version_and_values_are_shown_and_its_secrets_are_not():
    [item] = plan_for(
        MIXED, edited({"addons": {"hami": {"version": "2.10.1", "values": {"a": {"b": "c"}}}}})
    ).add_ons
    plan = plan_for(MIXED, edited({"addons": {"hami": {"values": {"key": SecretStr("planted")}}}}))

    assert item.details == ["version: 2.10.0 -> 2.10.1", "values.a.b: unset -> c"]
    assert "[secret]" in as_text(plan)
    assert "planted" not in as_text(plan) + as_markdown(plan)


@pytest.mark.parametrize("seed", range(60))
def test_users_text_stays_text_in_markdown(seed):
    choose = random.Random(seed)
    pieces = [*"`*_[]()<>|\\#! \n\r\x1b\u202e", "```", "@all", "<img src=x>", "](http://x)", "-->"]

    def text():
        return "".join(choose.choices(pieces, k=choose.randint(0, 8)))

    item = Item(text(), "changes", details=[text()])
    plan = Plan(
        text(), [item], [item], refused=[text()], warnings=[text()], capacity={text(): (1, 2)}, changes=1
    )

    tokens = MarkdownIt().parse(as_markdown(plan))
    inline = [child for token in tokens for child in token.children or ()]
    assert {token.type for token in inline} <= {"text", "code_inline", "strong_open", "strong_close"}
    assert not any(sign in token.content for token in inline if token.type == "text" for sign in "@<[#")
    assert not {"fence", "html_block", "code_block"} & {token.type for token in tokens}
    assert as_text(plan).replace("\n", "").isprintable()


def test_a_huge_plan_fits_a_comment_and_keeps_its_removals():
    nodes = [Item(f"n{number}", "changes", details=[f"{number} " + "x" * 200]) for number in range(500)]

    markdown = as_markdown(Plan("prod", [Item("last", "is DELETED")], nodes, changes=501))

    assert len(markdown) < 65_000 and "`last` is DELETED" in markdown and "does not fit" in markdown
