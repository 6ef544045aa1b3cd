"""What a preview means for each node."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..agent.contract.command_line import CommandLine, stamp_of
from ..agent.contract.cost import Impact
from ..agent.contract.driver_repositories import in_full
from ..agent.contract.host_spec import HostSpec, cost_of_edit, may_reboot_to_join
from ..agent.contract.member import MEMBER_COSTS, MemberRequest
from ..agent.contract.refusals import impossible_edits
from ..config.model.inventory import Node
from ..config.model.stack import Stack
from . import host_settings
from .model import DRAIN, EFFECTS, REBOOT, RESTART, Item, Plan
from .preview import ABSENT, Step, described, differences

_EVICTS = "a taint that evicts at once, past all budgets"
_OF_A_SWITCH = ("node.", "kubernetes.", "kernelLine.", "updates.")


def add_nodes(plan: Plan, stack: Stack, commands: Mapping[str, Step], before: Mapping[str, Any]) -> None:
    """`before` is the stack output `nodes` from the last run that finished."""
    labels = commands["labels"].requests if "labels" in commands else ({}, {})
    for node in stack.nodes:
        prepare, member = (commands.get(f"{node.name}-{part}") for part in ("prepare", "member"))
        if node.parked:
            if prepare:
                reason = [node.parked_for] if node.parked_for else []
                plan.nodes.append(Item(node.name, "is parked", [DRAIN], reason, disrupts=True))
        elif prepare and member and member.operation == "create":
            plan.nodes.append(_arrival(node, prepare, bool(before.get(node.name, {}).get("parked"))))
        elif prepare and member:
            plan.refused += _refusals(node, *map(in_full, prepare.requests))
            stamp = commands.get(f"{node.name}-edit")
            if item := _edit(node, prepare, member, stamp, *(side.get(node.name) for side in labels)):
                plan.nodes.append(item)
            elif {prepare.operation, member.operation} != {"same"}:
                plan.checked.append(node.name)
    planes = (commands.get(f"{node.name}-member") for node in stack.control_planes)
    if first := next((member for member in planes if member and member.operation == "update"), None):
        plan.add_ons += _cluster_wide(first)
    for name, step in sorted(commands.items()):
        if name.endswith("-leave") and step.operation == "delete":
            _departure(plan, stack, name.removesuffix("-leave"), before)


def _cluster_wide(member: Step) -> Iterator[Item]:
    """Changes to kube-proxy and CoreDNS, which kubeadm manages for the whole cluster."""
    old: MemberRequest = member.requests[0]
    new: MemberRequest = member.requests[1]
    if old.get("kubeadm", {}).get("kubernetesVersion") != new["kubeadm"]["kubernetesVersion"]:
        yield Item("kube-proxy and CoreDNS", "are upgraded on every node", [RESTART], disrupts=True)
    elif old.get("kubeProxy") != new["kubeProxy"]:
        yield Item("kube-proxy", "gets new settings on every node", [RESTART], disrupts=True)


def _arrival(node: Node, prepare: Step, was_parked: bool) -> Item:
    if was_parked:
        return Item(node.name, "returns, and first catches up with what it missed", list(EFFECTS))
    spec = in_full(prepare.requests[1])
    reboots = may_reboot_to_join(spec)
    use = f", {spec['node']['use']}" if spec["node"]["use"] else ""
    details = [f"{node.role} in the pool {node.pool_name}{use}", *_health_rule(spec)]
    return Item(node.name, "joins", [REBOOT] if reboots and spec["node"]["mayReboot"] else [], details)


def _health_rule(spec: HostSpec) -> list[str]:
    """What the node may later do with no run connected."""
    if "health" not in spec:
        return []
    if not spec["health"]["quarantine"]:
        return ["if a GPU fails, that is only reported"]
    reboots = spec["health"]["repair"] and spec["node"]["mayReboot"] and not spec["node"]["held"]
    return [
        "if a GPU fails, it is cordoned" + (", and reboots by itself once it is empty" if reboots else "")
    ]


def _departure(plan: Plan, stack: Stack, name: str, before: Mapping[str, Any]) -> None:
    plan.removed.append(Item(name, "is drained, deleted from the cluster and RESET", disrupts=True))
    address = before.get(name, {}).get("address")
    for node in stack.nodes if name not in stack.retire else ():
        if node.address == address:
            plan.refused.append(f"{name} is back as {node.name}, and a node cannot be renamed.")
    if before.get(name, {}).get("role", "worker") != "worker" and name not in stack.retire:
        plan.refused.append(f"{name} is no worker, and is not listed under retire.")


def _refusals(node: Node, old: HostSpec, new: HostSpec) -> list[str]:
    return [f"{node.name}: {text}" for text in impossible_edits(old["fixed"], old["node"]["use"], new)]


def _effects(cost: Impact) -> set[str]:
    """The effects that a change of this cost may have. Each cost includes the milder effects."""
    return {impact.name.lower() for impact in Impact if Impact.NONE < impact <= cost}


def _is_unfinished(prepare: Step, member: Step) -> bool:
    """Whether an earlier run prepared the host, but did not finish the node's `member` command.

    A command that fails keeps its old inputs in the state, and those contain the stamp of an earlier
    `prepare`.
    """
    followed = CommandLine.parse(member.inputs[0]["create"]).stamp
    return followed != stamp_of(prepare.old["outputs"].get("stdout"))


def _secret_files(spec: HostSpec, stamp: Step | None, details: list[str]) -> set[str]:
    """A preview shows that one of a host's secrets changes, but not which."""
    files = host_settings.secret_files(spec.get("host", {}))
    old, new = (side.get("secrets") for side in stamp.requests) if stamp else (None, None)
    if not files or old == new:
        return set()
    named = " or ".join(files)
    details.append(
        f"one of its secrets changes, which may be the file {named}"
        if old
        else f"the state has no digest of its secrets yet, so an edit of the file {named} would not show"
    )
    return {RESTART} if any(files.values()) else set()


def _edit(
    node: Node, prepare: Step, member: Step, stamp: Step | None, old_labels: Any, new_labels: Any
) -> Item | None:
    old, new = map(in_full, prepare.requests)
    action, effects = "changes", _effects(cost_of_edit(old, new))
    details = described({**old, "host": None}, {**new, "host": None})
    if old["node"]["use"] != new["node"]["use"]:
        action, details = "switches its mode", [line for line in details if line.startswith(_OF_A_SWITCH)]
    elif old["node"]["held"] and not node.pool.hold:
        action, effects = "catches up with the changes that waited during its hold", set(EFFECTS)
    details += host_settings.lines(old.get("host", {}), new.get("host", {}))
    effects |= _secret_files(new, stamp, details)
    if _is_unfinished(prepare, member):
        # Even in a pool that is on hold.
        action, effects = "finishes what an earlier run began", set(EFFECTS)
    elif node.pool.hold and effects:
        action, effects = "is on hold, so changes that would disturb it wait", set()
    for key, cost in sorted(MEMBER_COSTS.items()):
        lines = described(*(side.get(key, ABSENT) for side in member.requests), key)
        effects |= _effects(cost.worst) if lines else set()
        details += lines if action != "switches its mode" else []
    if _health_rule(old) != _health_rule(new):
        details += _health_rule(new)
    if old_labels and new_labels:
        effects |= _through_the_api(old_labels, new_labels, details)
    evicts = _EVICTS in effects
    effects = effects - {_EVICTS} | ({DRAIN} if evicts else set())
    if not details and not effects:
        return None
    if not new["node"]["mayReboot"] and REBOOT in effects:
        action, effects = f"{action}, and stops the run if it needs a reboot", effects - {REBOOT}
    may = [effect for effect in EFFECTS if effect in effects]
    return Item(node.name, action, may, details, bool(effects), takes_turns=not evicts)


def _through_the_api(old: Mapping[str, Any], new: Mapping[str, Any], details: list[str]) -> set[str]:
    details += described(old["labels"], new["labels"], "labels")
    was, now = ({_taint(taint): taint["effect"] for taint in side["taints"]} for side in (old, new))
    details += [f"loses the taint {taint}" for taint in was if taint not in now]
    details += [f"gets the taint {taint}" for taint in now if taint not in was]
    effects = {_EVICTS for taint, effect in now.items() if effect == "NoExecute" and taint not in was}
    if old["plugin"] and new["plugin"] and any(differences(old["plugin"], new["plugin"])):
        details.append("its device plugin gets new settings")
        effects.add(RESTART)
    return effects


def _taint(taint: Mapping[str, str]) -> str:
    return f"{taint['key']}{'=' if 'value' in taint else ''}{taint.get('value', '')}:{taint['effect']}"
