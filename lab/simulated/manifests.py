"""Operator manifests for the simulated KubeVirt and CDI, with the kinds of objects that upstream's have."""

from .pods.api import Object
from .pods.objects import SIMULATED, definition

RBAC = "rbac.authorization.k8s.io"
CRITICAL = {"key": "CriticalAddonsOnly", "operator": "Exists"}
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"


def _object(api_version: str, kind: str, name: str, namespace: str | None = None, **body: object) -> Object:
    metadata = {"name": name, "labels": dict(SIMULATED)} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def _rule(group: str, resources: str, verbs: str = "*") -> Object:
    return {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split()}


def _access(account: str, namespace: str, local: list[Object], cluster: list[Object]) -> list[Object]:
    objects = [_object("v1", "ServiceAccount", account, namespace)]
    subjects = [{"kind": "ServiceAccount", "name": account, "namespace": namespace}]
    cluster = [*cluster, _rule("apiextensions.k8s.io", "customresourcedefinitions")]
    for kind, scope, rules in (("Role", namespace, local), ("ClusterRole", None, cluster)):
        role = {"apiGroup": RBAC, "kind": kind, "name": account}
        objects.append(_object(f"{RBAC}/v1", kind, account, scope, rules=rules))
        objects.append(
            _object(f"{RBAC}/v1", f"{kind}Binding", account, scope, roleRef=role, subjects=subjects)
        )
    return objects


def _deployment(name: str, namespace: str, version: str, pod: Object) -> Object:
    containers = [{"name": name, "image": f"quay.io/kubevirt/{name}:{version}"}]
    template = {"metadata": {"labels": {"name": name}}, "spec": {**pod, "containers": containers}}
    spec = {"replicas": 1, "selector": {"matchLabels": {"name": name}}, "template": template}
    return _object("apps/v1", "Deployment", name, namespace, spec=spec)


def kubevirt_operator() -> list[Object]:
    namespace = _object("v1", "Namespace", "kubevirt")
    namespace["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] = "privileged"
    terms = [{"matchExpressions": [{"key": CONTROL_PLANE, "operator": "Exists"}]}]
    pod = {
        "serviceAccountName": "kubevirt-operator",
        "priorityClassName": "kubevirt-cluster-critical",
        "affinity": {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
        },
        "tolerations": [CRITICAL, {"key": CONTROL_PLANE, "operator": "Exists", "effect": "NoSchedule"}],
    }
    cluster_rules = [_rule("kubevirt.io", "*"), _rule("", "nodes", "get patch"), _rule("", "pods")]
    return [
        namespace,
        definition("kubevirts.kubevirt.io", "KubeVirt", "v1", "Namespaced", short="kv kvs"),
        _object("scheduling.k8s.io/v1", "PriorityClass", "kubevirt-cluster-critical", value=1_000_000_000),
        *_access("kubevirt-operator", "kubevirt", [_rule("apps", "daemonsets")], cluster_rules),
        _deployment("virt-operator", "kubevirt", "v1.9.0", pod),
    ]


def cdi_operator() -> list[Object]:
    cluster_rules = [
        _rule("cdi.kubevirt.io", "*"),
        _rule("storage.k8s.io", "storageclasses", "get list watch"),
    ]
    return [
        _object("v1", "Namespace", "cdi"),
        definition("cdis.cdi.kubevirt.io", "CDI", "v1beta1", "Cluster", status=False),
        *_access("cdi-operator", "cdi", [_rule("", "configmaps", "get")], cluster_rules),
        _deployment(
            "cdi-operator",
            "cdi",
            "v1.66.0",
            {"serviceAccountName": "cdi-operator", "tolerations": [CRITICAL]},
        ),
    ]
