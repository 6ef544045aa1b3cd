"""What happens to a cluster and its work while a story changes it."""

import json
import re
import subprocess
import sys
import threading
from contextlib import contextmanager

from lab.cluster import eventually, pod

from .stories import pulse, settle

PORT = 8099
PROBE = f"""
import http.client, sys, time

def answers(address):
    try:
        connection = http.client.HTTPConnection(address, {PORT}, timeout=2)
        connection.request("GET", "/")
        return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False

while True:
    print(int(any(map(answers, sys.argv[1:])) or any(map(answers, sys.argv[1:]))), flush=True)
    time.sleep(0.5)
"""


def start_service(cluster, replicas=2, **spec):
    """A web server on several nodes, with a budget that keeps one of them up."""
    serve = f"mkdir -p /www; echo up > /www/index.html; exec httpd -f -p {PORT} -h /www"
    tolerations = [{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}]
    template = pod("service", serve, hostNetwork=True, tolerations=tolerations, **spec)
    template["spec"]["containers"][0] |= {
        "ports": [{"containerPort": PORT}],
        "readinessProbe": {"tcpSocket": {"port": PORT}, "periodSeconds": 1, "timeoutSeconds": 5},
    }
    named, selector = {"metadata": {"name": "service"}}, {"matchLabels": {"app": "service"}}
    pods = {"metadata": {"labels": {"app": "service"}}, "spec": template["spec"]}
    deployment = {"replicas": replicas, "selector": selector, "template": pods}
    budget = {"minAvailable": 1, "selector": selector}
    cluster.apply(
        {"apiVersion": "apps/v1", "kind": "Deployment", **named, "spec": deployment},
        {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", **named, "spec": budget},
    )
    eventually(
        lambda: cluster.get("deployment", "service")["status"].get("readyReplicas") == replicas, "the service"
    )


class Seen:
    """`restarted` maps each node to the workloads that were replaced or restarted there."""

    def __init__(self, cluster):
        self._cluster = cluster
        settle(cluster)
        self._pods, self._pulse = self._containers(), self._hosts()

    def close(self):
        settle(self._cluster)
        after, hosts = self._containers(), self._hosts()
        self.restarted = {}
        for node, name, _ in self._pods - after:
            self.restarted.setdefault(node, set()).add(name)
        self.services = {
            node: {part for part, value in parts.items() if hosts[node][part] != value}
            for node, parts in self._pulse.items()
            if node in hosts and hosts[node] != parts
        }

    def _containers(self):
        return {
            (found["spec"]["nodeName"], _workload(found), status["containerID"])
            for found in self._cluster.get("pods", "--all-namespaces")["items"]
            for status in found["status"].get("containerStatuses", [])
            if found["status"]["phase"] == "Running"
            and "gpucluster.io/probe" not in found["metadata"]["labels"]
        }

    def _hosts(self):
        nodes = {node["metadata"]["name"] for node in self._cluster.get("nodes")["items"]}
        running = [name for name, host in self._cluster.lab.hosts.items() if name in nodes and host.is_on]
        return {
            name: dict(zip(("boot", "kubelet", "containerd"), text.split(), strict=False))
            for name, text in pulse(self._cluster, *running).items()
        }


def _workload(found):
    metadata = found["metadata"]
    name = metadata.get("generateName", metadata["name"]).removesuffix("-")
    return re.sub(rf"-({metadata['labels'].get('pod-template-hash')}|{found['spec']['nodeName']})$", "", name)


@contextmanager
def job(cluster, hosts=None):
    """Around one job of an operator: the service answers throughout, and the preview is then empty."""
    addresses = [host.address for host in hosts or cluster.lab.hosts.values()]
    seen = Seen(cluster)
    with cluster.start([sys.executable, "-c", PROBE, *addresses]) as probe:
        try:
            yield seen
        finally:
            probe.kill()
        answers = probe.stdout.read().split()
    assert set(answers) == {"1"}, f"the service was down in {answers.count('0')} of {len(answers)} probes"
    seen.close()
    assert cluster.planned() == {}


@contextmanager
def history(cluster, kind):
    """Each state of all nodes or pods, as a list of objects. It takes up again when the API returns."""
    states, current, done, watch = [], {}, threading.Event(), [None]

    def follow():
        while not done.wait(0.2):
            command = [cluster.lab.kubectl, "get", f"--raw=/api/v1/{kind}?watch=1&timeoutSeconds=20"]
            with cluster.start(command, stderr=subprocess.DEVNULL) as watch[0]:
                for event in (json.loads(line) for line in watch[0].stdout if line.endswith("\n")):
                    if event["type"] == "DELETED":
                        current.pop(event["object"]["metadata"]["uid"], None)
                    elif event["type"] != "ERROR":
                        current[event["object"]["metadata"]["uid"]] = event["object"]
                    states.append(list(current.values()))
            # A new watch lists all that exists, and says nothing of what went in between.
            current.clear()

    follower = threading.Thread(target=follow)
    follower.start()
    try:
        eventually(lambda: states, f"the watch of {kind}")
        yield states
    finally:
        done.set()
        if watch[0]:
            watch[0].kill()
        follower.join()


def cordoned(nodes):
    return {node["metadata"]["name"] for node in nodes if node["spec"].get("unschedulable")}


def out_now(cluster):
    return cordoned(cluster.get("nodes")["items"])


def order_out(states):
    return list(dict.fromkeys(name for nodes in states for name in sorted(cordoned(nodes))))


def most_out(states):
    return max(len(cordoned(nodes)) for nodes in states)


def versions(cluster):
    return {
        node["metadata"]["name"]: node["status"]["nodeInfo"]["kubeletVersion"].removeprefix("v")
        for node in cluster.get("nodes")["items"]
    }


def etcd_says(host, question):
    login = "--cacert ca.crt --cert healthcheck-client.crt --key healthcheck-client.key"
    request = f"cd /etc/kubernetes/pki/etcd; curl -sf {login} -d {{}} https://127.0.0.1:2379/v3/{question}"
    return json.loads(host.run(request).stdout)


def etcd_members(host):
    return {member["name"] for member in etcd_says(host, "cluster/member/list")["members"]}
