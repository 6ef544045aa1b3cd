"""With the last release, a replacement left a delete pending that failed every run, or reset the host."""

import json

import pytest

from lab.cluster import Cluster
from lab.project import CHECKOUT
from lab.site import HostSpec, Lab
from lab.site.settings import merged

from . import released
from .stories import STORY, is_joined
from .work import Work

pytestmark = [*STORY, pytest.mark.long]


def pending_deletes(cluster):
    resources = json.loads(cluster.pulumi("stack", "export").stdout)["deployment"]["resources"]
    return [resource["urn"].rpartition("::")[2] for resource in resources if resource.get("delete")]


def test_such_a_stack_recovers_with_the_next_up(tmp_path):
    with Lab([HostSpec("cp-1"), HostSpec("w-1")]) as lab:
        cluster = Cluster(lab)
        cluster.install(release := released.unpack(tmp_path))
        pools = {
            "control": {"role": "control-plane", "nodes": cluster.nodes("cp-1")},
            "cpu": {"nodes": cluster.nodes("w-1")},
        }
        cluster.write(settings := released.lab_settings(cluster, release) | {"pools": pools})
        cluster.up()
        cluster.fetch_kubeconfig()
        work = Work(cluster, "w-1")
        assert cluster.up("--replace", "**::w-1-*", check=False).returncode
        assert "w-1-leave" in pending_deletes(cluster)

        cluster.install(CHECKOUT)
        cluster.write(merged(lab.stack_settings(), settings))
        cluster.up()

        assert pending_deletes(cluster) == [] and cluster.planned() == {}
        assert is_joined(lab.hosts["w-1"])
        work.assert_unharmed()
