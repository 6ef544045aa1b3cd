"""What the stories on the lab's hosts share."""

import pytest
import yaml

from lab.cluster import BUSYBOX, eventually, pod
from lab.project import CHECKOUT
from lab.site import why_no_lab

STORY = [pytest.mark.story, pytest.mark.skipif(bool(why_no_lab()), reason=f"no lab: {why_no_lab()}")]


def pulse(cluster, *names):
    """Whatever a restart, a reboot or a systemd reload on these hosts would change."""
    script = """
        cat /proc/sys/kernel/random/boot_id
        systemctl show --property=InvocationID kubelet containerd
        systemctl show --property=UnitsLoadFinishTimestampMonotonic,GeneratorsFinishTimestampMonotonic
        # The sandbox of the pod that ends an `up` outlives it by a moment.
        probes=$(ctr -n k8s.io containers list -q 'labels."io.kubernetes.pod.name"~="^gpucluster-lookup-"')
        ctr -n k8s.io tasks list | awk '$3 == "RUNNING" {print $1}' | grep -vxF "$probes" | sort
    """
    return {name: cluster.lab.hosts[name].run(script).stdout for name in names}


def settle(cluster):
    """Wait until no pod is still starting or ending, so that a later difference is the story's doing."""

    def at_rest(found):
        ready = all(status["ready"] for status in found["status"].get("containerStatuses", []))
        phase = found["status"]["phase"]
        return "deletionTimestamp" not in found["metadata"] and (
            phase == "Succeeded" or (phase == "Running" and ready)
        )

    eventually(lambda: all(map(at_rest, cluster.get("pods", "--all-namespaces")["items"])), "pods to settle")


def node_names(cluster):
    return {node["metadata"]["name"] for node in cluster.get("nodes")["items"]}


def is_joined(host):
    return host.run("test -e /etc/kubernetes/kubelet.conf", check=False).returncode == 0


def fetch_by_name(cluster, server_node, client_node):
    """What a pod on one node gets from a Service whose pod is on another."""
    anywhere = {"tolerations": [{"operator": "Exists"}]}
    service = {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": "web"},
        "spec": {"selector": {"app": "web"}, "ports": [{"port": 80}]},
    }
    serve = "mkdir -p /www; echo hello > /www/index.html; httpd -f -h /www"
    cluster.apply(service, pod("web", serve, nodeName=server_node, **anywhere))
    fetch = "until timeout 3 wget -qO- http://web.default.svc.cluster.local 2>/dev/null; do sleep 1; done"
    answer = cluster.run_pod("client", fetch, nodeName=client_node, **anywhere)
    cluster.kubectl("delete", "pod/web", "pod/client", "service/web")
    return answer.strip()


def apply(cluster, settings, *arguments, check=True):
    cluster.configure(settings)
    return cluster.up(*arguments, check=check)


def boots(host):
    return len(host.run("journalctl --list-boots --quiet").stdout.splitlines())


def run_example(cluster, name):
    """Run a pod of examples/pods on an image that the lab has.

    Gives its node, and each card that it saw with the memory that HAMi allows.
    """
    example = yaml.safe_load((CHECKOUT / f"examples/pods/{name}.yaml").read_text())
    script = 'nvidia-smi -L | sed "s/(UUID.*/$CUDA_DEVICE_MEMORY_LIMIT_0/"'
    example["spec"]["containers"][0] |= {"image": BUSYBOX, "command": ["sh", "-ec", script]}
    cards = cluster.run_to_end(example).splitlines()
    node = cluster.get("pod", name)["spec"]["nodeName"]
    cluster.kubectl("delete", "pod", name)
    return node, cards
