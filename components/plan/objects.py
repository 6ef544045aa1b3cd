"""What a preview means for add-ons, and for the other objects in the cluster."""

from .model import RESTART, Item, Plan
from .own_add_ons import add_own, is_own
from .preview import Step, described, differences
from .releases import release_details, source_of
from .traffic import policy_item

_RUN_PODS = ("Deployment", "DaemonSet", "KubeVirt", "CDI")
# These may contain credentials that nobody marked as secret, or whole scripts, so no values are shown.
_KEYS_ONLY = ("Secret", "ConfigMap")


def add_object(plan: Plan, step: Step) -> None:
    if is_own(step):
        add_own(plan, step)
        return
    if step.type.endswith(":Release"):
        _release(plan, step)
        return
    old, new = step.inputs
    kind, metadata = step.type.rpartition(":")[2], (new or old).get("metadata") or {}
    place = "/".join(str(metadata[key]) for key in ("namespace", "name") if key in metadata)
    subject = f"{kind.removesuffix('Patch')} {place}"
    is_token = new.get("type", old.get("type")) == "kubernetes.io/service-account-token"
    if is_token:  # The name of a new token Secret differs in each preview.
        subject = f"the kubeconfig of {step.name.removeprefix('token-')}"
    if kind.endswith("Patch") and step.operation != "update":
        return  # The patched object belongs to someone else, and stays.
    if kind == "NetworkPolicy" and step.operation in ("create", "update"):
        plan.objects.append(policy_item(subject, step))
    elif step.operation == "create":
        plan.objects.append(Item(subject, "is added"))
    elif step.operation == "update":
        keys = [".".join(path) for path, _, _ in differences(old, new)]
        restarts = kind in _RUN_PODS
        details = keys if kind in _KEYS_ONLY else described(old, new)
        plan.objects.append(Item(subject, "changes", [RESTART] if restarts else [], details, restarts))
    elif is_token:
        action = "is WITHDRAWN, and a new one is made" if new else "is WITHDRAWN"
        plan.removed.append(Item(subject, action))
    elif step.operation == "replace":
        plan.removed.append(Item(subject, "is DELETED and made anew", disrupts=kind in _RUN_PODS))
    elif step.old.get("retainOnDelete"):
        plan.removed.append(Item(subject, "leaves the stack, and stays in the cluster"))
    else:
        action = "is DELETED, with all that is in it" if kind == "Namespace" else "is DELETED"
        plan.removed.append(Item(subject, action, disrupts=kind in (*_RUN_PODS, "Namespace")))


def _release(plan: Plan, step: Step) -> None:
    old, new = step.inputs
    name = str((new or old).get("name", step.name))
    if step.operation == "create":
        source = ", ".join(f"{key} {value}" for key, value in source_of(new).items())
        plan.add_ons.append(Item(name, "is installed", details=[source]))
    elif step.operation == "update":
        plan.add_ons.append(Item(name, "is upgraded", [RESTART], release_details(old, new), disrupts=True))
    else:
        action = "is UNINSTALLED and installed anew" if step.operation == "replace" else "is UNINSTALLED"
        plan.removed.append(Item(f"add-on {name}", action, disrupts=True))
