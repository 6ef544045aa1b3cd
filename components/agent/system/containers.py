"""Containers by their name in a pod, through containerd's own client."""

from collections.abc import Iterable

from ..core.host import Host

CTR = ("ctr", "--namespace", "k8s.io")


def running(host: Host, names: Iterable[str]) -> set[str]:
    return _running(host, *(_label("container.name", name) for name in names))


def of_static_pod(host: Host, name: str, node: str) -> set[str]:
    """The container's name is not enough: HAMi, too, has one that is called kube-scheduler."""
    labels = {"container.name": name, "pod.namespace": "kube-system", "pod.name": f"{name}-{node}"}
    return _running(host, ",".join(_label(key, value) for key, value in labels.items()))


def _label(key: str, value: str) -> str:
    return f'labels."io.kubernetes.{key}"=={value}'


def _running(host: Host, *filters: str) -> set[str]:
    """A container must pass one of the filters, and in it all the conditions between the commas."""
    containers = set(host.run(*CTR, "containers", "list", "--quiet", *filters).split())
    return containers and containers & _tasks(host)


def stop(host: Host, containers: set[str]) -> None:
    """The kubelet starts them again."""
    for signal in ("SIGTERM", "SIGKILL") if containers else ():
        for container in sorted(containers & _tasks(host)):
            host.attempt(*CTR, "tasks", "kill", "--signal", signal, container)  # It may just have ended.
        if host.wait_for(lambda: not containers & _tasks(host), 10):
            return


def _tasks(host: Host) -> set[str]:
    return set(host.run(*CTR, "tasks", "list", "--quiet").split())
