import pytest

from components.config.versions import Pin
from components.kube.sources import chart_location
from components.network.flannel import flannel_chart
from components.storage.classes import storage_classes

from ..stacks import stack_of


@pytest.mark.parametrize(
    ("source", "location"),
    [
        (
            "https://example.com/c",
            {"chart": "hami", "version": "1", "repository_opts": {"repo": "https://example.com/c"}},
        ),
        ("oci://example.com/charts", {"chart": "oci://example.com/charts/hami", "version": "1"}),
        ("oci://example.com/charts/hami/", {"chart": "oci://example.com/charts/hami", "version": "1"}),
        ("charts/hami", {"chart": "./charts/hami"}),
        ("../hami-1.tgz", {"chart": "../hami-1.tgz"}),
    ],
)
def test_a_chart_comes_from_a_repository_a_registry_or_a_folder(source, location):
    assert chart_location(Pin("hami", "1", source)) == location


def test_flannel_follows_the_pod_range_and_the_users_values_keep_their_siblings():
    addons = {"flannel": {"version": "v0.28.10", "values": {"flannel": {"backend": "host-gw"}}}}
    chart = flannel_chart(stack_of(kubernetes={"podCidr": "172.20.0.0/16"}, addons=addons))

    assert chart.pin.version == "v0.28.10"
    assert chart.values == {
        "podCidr": "172.20.0.0/16",
        "flannel": {
            "args": ["--ip-masq", "--kube-subnet-mgr", "--iface=192.0.2.11", "--iface-can-reach=192.0.2.11"],
            "backend": "host-gw",
        },
    }


def test_the_storage_class_in_the_outputs_is_the_one_that_is_made():
    renamed = {"localPath": {"values": {"storageClass": {"name": "scratch"}}}}
    assert {name: info.default for name, info in storage_classes(stack_of(addons=renamed)).items()} == {
        "scratch": True
    }
    assert storage_classes(stack_of(addons={"localPath": {"enabled": False}})) == {}
