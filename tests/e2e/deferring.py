"""Jobs that last until a story ends them, and the nodes whose changes wait for them."""

from components.agent.contract.deferral import deferred_on
from lab.cluster import eventually, pod

from .watching import out_now

OWN_CORES = {"cpuManagerPolicy": "static", "systemReserved": {"cpu": "500m"}}


class Job:
    def __init__(self, cluster, name, node, cards=0, namespace="team", **spec):
        self._cluster, self._name, self._scope = cluster, name, f"--namespace={namespace}"
        limits, place = {"nvidia.com/gpu": cards} if cards else {}, {"kubernetes.io/hostname": node}
        script = "until [ -e /tmp/done ]; do sleep 1; done"
        job = pod(name, script, limits, restartPolicy="Never", nodeSelector=place, **spec)
        job["metadata"]["namespace"] = namespace
        cluster.apply(job)
        eventually(lambda: self._status()["phase"] == "Running", f"the job {name}")
        self._began = self._status()["containerStatuses"]

    def finish_untouched(self):
        assert self._status()["containerStatuses"] == self._began
        self._cluster.kubectl("exec", self._name, self._scope, "--", "touch", "/tmp/done")
        eventually(lambda: self._status()["phase"] == "Succeeded", f"the end of {self._name}")

    def _status(self):
        return self._cluster.get("pod", self._name, self._scope)["status"]


def has_own_cores(cluster, node):
    return '"cpuManagerPolicy":"static"' in cluster.kubectl(
        "get", f"--raw=/api/v1/nodes/{node}/proxy/configz"
    )


def deferred(cluster):
    """What each deferred node waits for."""
    found = {node["metadata"]["name"]: deferred_on(node) for node in cluster.get("nodes")["items"]}
    return {name: note["behind"] for name, note in found.items() if note}


def await_that(cluster, condition, what, seconds=240):
    try:
        eventually(condition, what, seconds)
    except Exception:
        print(deferred(cluster), out_now(cluster))
        for name in deferred(cluster):
            print(cluster.lab.hosts[name].run("journalctl -n 40 -u gpucluster-turn").stdout)
        raise
