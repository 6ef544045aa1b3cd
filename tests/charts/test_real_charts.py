"""Our values through upstream's own charts, and the result through the lab's API server.

`make real-charts CHARTS=folder` runs this. The folder holds charts, unpacked or as archives, by their names.
"""

import json
import os
from pathlib import Path

import pytest
import yaml
from pydantic import SecretStr

from components.gpu.hami import NODE_CONFIG, scheduler_name
from components.network.flannel import flannel_chart
from components.storage.local_path import local_path_chart
from lab.cluster import Cluster
from lab.site import HostSpec, Lab

from ..unit.gpu.stacks import charts_of, examples

RELEASES = {
    f"{name}-{chart.release}": (stack, chart)
    for name, stack in examples().items()
    for chart in (flannel_chart(stack), local_path_chart(stack), *charts_of(stack))
}


@pytest.fixture(scope="module")
def folder():
    given = Path(os.environ.get("GPUCLUSTER_REAL_CHARTS") or "/nonexistent")
    if not given.is_dir():
        pytest.fail("Give a folder of the real charts: make real-charts CHARTS=folder", pytrace=False)
    return given.absolute()


@pytest.fixture(scope="module")
def cluster(folder):
    """With no add-on that a rendered object could collide with."""
    with Lab([HostSpec("cp-1")]) as lab:
        cluster = Cluster(lab)
        cluster.configure({"pools": {"all": {"nodes": cluster.nodes("cp-1")}}})
        targets = ("cluster", "identity", "cp-1*", "kubernetes", "default*")
        cluster.up(*(f"--target=**::{name}" for name in targets), check=False)
        cluster.fetch_kubeconfig()
        yield cluster


def render(cluster, folder, stack, chart):
    names = (chart.pin.name, f"{chart.pin.name}-{chart.pin.version}.tgz")
    source = next((folder / name for name in names if (folder / name).exists()), None)
    if source is None:
        pytest.skip(f"{folder} has no {' or '.join(names)}")
    options = [f"--namespace={chart.namespace}", f"--kube-version={stack.kubernetes.version}"]
    text = cluster.run(
        [cluster.lab.helm, "template", chart.release, source, *options, "--include-crds", "--values=-"],
        input=json.dumps(chart.values, default=SecretStr.get_secret_value),
    ).stdout
    return [item for item in yaml.safe_load_all(text) if item]


def submit(cluster, objects, namespace, *options):
    cluster.kubectl(
        *("apply", "--server-side", "--validate=strict", f"--namespace={namespace}", *options, "-f", "-"),
        input=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}, default=str),
    )


def of_kind(objects, *kinds):
    return [item for item in objects if item["kind"] in kinds]


@pytest.mark.parametrize("name", RELEASES)
def test_the_api_server_accepts_what_the_chart_renders(cluster, folder, name):
    stack, chart = RELEASES[name]
    objects = render(cluster, folder, stack, chart)
    assert of_kind(objects, "DaemonSet", "Deployment")
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": chart.namespace}}
    definitions = of_kind(objects, "CustomResourceDefinition")
    submit(cluster, [namespace, *definitions], chart.namespace)
    if definitions:
        cluster.kubectl("wait", "--for=condition=Established", "customresourcedefinitions", "--all")

    for place in {item["metadata"].get("namespace", chart.namespace) for item in objects}:
        there = [item for item in objects if item["metadata"].get("namespace", chart.namespace) == place]
        submit(cluster, there, place, "--dry-run=server")

    assert {item["spec"].get("type", "ClusterIP") for item in of_kind(objects, "Service")} <= {"ClusterIP"}


def test_hami_is_wired_as_we_expect(cluster, folder):
    stack, chart = RELEASES["every-mode-hami"]
    objects = render(cluster, folder, stack, chart)
    [scheduler], [plugin] = of_kind(objects, "Deployment"), of_kind(objects, "DaemonSet")
    pod = plugin["spec"]["template"]["spec"]

    assert scheduler["metadata"]["name"] == scheduler_name(chart)
    images = [container["image"] for container in scheduler["spec"]["template"]["spec"]["containers"]]
    assert f"registry.k8s.io/kube-scheduler:v{stack.kubernetes.version}" in images
    assert pod["runtimeClassName"] == "nvidia"
    assert pod["nodeSelector"] == {"gpu": "on", "gpucluster.io/gpu-mode": "hami"}
    assert NODE_CONFIG in [volume.get("configMap", {}).get("name") for volume in pod["volumes"]]
    assert not pod.get("hostNetwork")


@pytest.mark.parametrize(("example", "plugin"), [("hami", False), ("every-mode", True), ("no-hami", True)])
def test_the_operators_policy_is_what_we_asked_for(cluster, folder, example, plugin):
    objects = render(cluster, folder, *RELEASES[f"{example}-gpu-operator"])
    [policy] = (item["spec"] for item in of_kind(objects, "ClusterPolicy"))

    assert policy["devicePlugin"]["enabled"] is plugin
    assert policy["cdi"]["enabled"] is (example == "no-hami")
    for part in ("driver", "toolkit", "ccManager", "vgpuDeviceManager", "sandboxWorkloads"):
        assert policy[part]["enabled"] is False
    assert "gpu-operator-upgrade-crd" in [job["metadata"]["name"] for job in of_kind(objects, "Job")]
