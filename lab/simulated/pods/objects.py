"""Kubernetes objects that several simulated operators make."""

from collections.abc import Mapping

from .api import Object, dig

NODE_NAME = {"name": "NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}
SIMULATED = {"simulated": "true"}


def environment(values: Mapping[str, object]) -> list[Object]:
    return [
        {"name": name, "value": str(v).lower() if isinstance(v, bool) else str(v)}
        for name, v in values.items()
    ]


def daemon_set(
    name: str, container: Object, pod: Object, mounts: dict[str, str], label: str = "app"
) -> Object:
    """`mounts` maps paths in the container to paths on the host."""
    volumes = [
        {"name": f"host-{index}", "hostPath": {"path": path, "type": "DirectoryOrCreate"}}
        for index, path in enumerate(mounts.values())
    ]
    points = [{"name": f"host-{index}", "mountPath": path} for index, path in enumerate(mounts)]
    # Server-side apply refuses a variable that is given twice; the later one is the user's.
    variables = list({variable["name"]: variable for variable in container["env"]}.values())
    containers = [{"name": name, **container, "env": variables, "volumeMounts": points}]
    template = {
        "metadata": {"labels": {label: name}},
        "spec": {**pod, "containers": containers, "volumes": volumes},
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name, "labels": {label: name, **SIMULATED}},
        "spec": {"selector": {"matchLabels": {label: name}}, "template": template},
    }


def rolled_out(daemons: Object) -> bool:
    status = daemons.get("status", {})
    counts = {
        status.get(key, 0) for key in ("desiredNumberScheduled", "updatedNumberScheduled", "numberReady")
    }
    return status.get("observedGeneration") == daemons["metadata"]["generation"] and len(counts) == 1


def definition(
    name: str, kind: str, version: str, scope: str, status: bool = True, short: str = ""
) -> Object:
    """A CRD that takes any fields. Upstream's schemas are checked by the product's own tests."""
    plural, _, group = name.partition(".")
    served = {
        "name": version,
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
        "subresources": {"status": {}} if status else {},
    }
    names = {"kind": kind, "plural": plural, "singular": kind.lower(), "shortNames": short.split()}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": name, "labels": SIMULATED},
        "spec": {"group": group, "scope": scope, "names": names, "versions": [served]},
    }


def conditions(available: bool) -> list[Object]:
    states = {"Available": available, "Progressing": not available, "Degraded": False}
    return [{"type": name, "status": str(state), "reason": "Simulated"} for name, state in states.items()]


def blocks_uninstall(resource: Object) -> bool:
    return bool(dig(resource, "spec", "uninstallStrategy") == "BlockUninstallIfWorkloadsExist")
