"""A job that writes to a volume on its node, as the work that no edit may lose."""

from lab.cluster import eventually, pod

# A host that is switched off counts as silent after seconds, not after most of a minute.
QUICK_TO_NOTICE = {
    "patches": {
        "cluster": {
            "controllerManager": {"extraArgs": [{"name": "node-monitor-grace-period", "value": "20s"}]}
        },
        "kubelet": {"nodeLeaseDurationSeconds": 8},
    }
}
_SCRIPT = "echo begun >> /data/log; until [ -e /data/done ]; do sleep 1; done"


class Work:
    def __init__(self, cluster, node, namespace="default"):
        self._cluster, self.node, self._where = cluster, node, f"--namespace={namespace}"
        claim = {
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": {"name": "results", "namespace": namespace},
            "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}},
        }
        job = pod("training", _SCRIPT, restartPolicy="Never", nodeSelector={"kubernetes.io/hostname": node})
        job["metadata"]["namespace"] = namespace
        job["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": "results"}}]
        job["spec"]["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
        cluster.apply(claim, job)
        eventually(lambda: self._pod()["status"]["phase"] == "Running", "the job")
        self._began = self._container()

    def assert_unharmed(self):
        assert "deletionTimestamp" not in self._pod()["metadata"]
        assert self._container() == self._began
        assert self._in_job("cat /data/log") == "begun\n"
        assert self._cluster.get("pvc", "results", self._where)["status"]["phase"] == "Bound"

    def finish(self):
        self._in_job("touch /data/done")

    def _in_job(self, script):
        return self._cluster.kubectl("exec", "training", self._where, "--", "sh", "-c", script)

    def _pod(self):
        return self._cluster.get("pod", "training", self._where)

    def _container(self):
        [status] = self._pod()["status"]["containerStatuses"]
        return status["containerID"], status["state"]
