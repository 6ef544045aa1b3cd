"""What other programs use: the reference, Outputs as settings, and single components."""

import asyncio
import json
import runpy
import sys

import pulumi
import pulumi_kubernetes as k8s
import pytest

from components import outputs
from components.cluster import GpuCluster
from components.outputs import ClusterReference
from components.standalone import Hami, KubeVirt

from ...manifests import SOURCES
from ..engine import EXAMPLES, Engine, example, run
from ..stacks import AUTHORITY
from ..upstream import validate

pytestmark = pytest.mark.usefixtures("offline")


class WithStack(Engine):
    def __init__(self, exported=None):
        super().__init__()
        self.exported = exported

    def new_resource(self, args):
        name, state = super().new_resource(args)
        return name, state | ({"outputs": self.exported} if args.typ.endswith("StackReference") else {})


def under(engine, program, preview=False):
    loop = asyncio.new_event_loop()
    loop.set_exception_handler(lambda *_: None)  # Every Output after a failed one would repeat its error.
    asyncio.set_event_loop(loop)
    pulumi.runtime.set_mocks(engine, project="project", preview=preview)
    pulumi.runtime.test(program)()
    return {name: inputs for (name, _), inputs in engine.inputs.items()}


def exported(name="teams"):
    plain = run(example(name)).outputs.model_dump(by_alias=True, exclude_none=True)
    return plain | {"certificateAuthority": AUTHORITY, "kubeconfig": {}, "kubeconfig-research": {}}


@pytest.mark.parametrize(
    ("change", "use", "cause"),
    [
        ({"schemaVersion": 2}, lambda c: c.outputs, "version 2.*Upgrade gpucluster in this program"),
        ({"schemaVersion": 0}, lambda c: c.outputs, "version 0.*Upgrade gpucluster in that stack"),
        ({"schemaVersion": None}, lambda c: c.outputs, "has no outputs of a cluster"),
        ({"pools": None}, lambda c: c.outputs, r"incomplete \(pools\)"),
        ({}, lambda c: c.kubeconfig, "kubeconfig of org/p/s cannot be read.*passphrase"),
        ({}, lambda c: c.team_provider("research").urn, "kubeconfig-research of org/p/s cannot be read"),
        ({}, lambda c: c.login_provider("sales").urn, "no namespace sales. It has: research, serving"),
        ({"login": None}, lambda c: c.login_provider("research").urn, "Give a token"),
    ],
)
def test_what_cannot_be_read_is_an_error_and_never_empty(change, use, cause):
    with pytest.raises(pulumi.RunError, match=cause):
        under(WithStack(exported() | change), lambda: use(ClusterReference("org/p/s")))


def test_the_company_login_needs_only_plain_outputs_and_holds_no_credential():
    made = under(
        WithStack(exported() | {"later": 1}), lambda: ClusterReference("s").login_provider("research").urn
    )
    document = json.loads(made["s/login-research"]["kubeconfig"])

    assert document["contexts"][0]["context"]["namespace"] == "research"
    assert list(document["users"][0]["user"]) == ["exec"]
    assert "--oidc-issuer-url=https://login.example.com" in document["users"][0]["user"]["exec"]["args"]


def test_the_consumer_example_starts_a_valid_vm_on_a_pool_for_vms(monkeypatch):
    monkeypatch.setitem(sys.modules, "gpucluster.outputs", outputs)
    engine = WithStack(exported("cosmicac"))

    def program():
        config = {"cluster": "s", "namespace": "cosmic-ac", "pool": "h100", "token": "t"}
        pulumi.runtime.set_all_config({f"project:{key}": value for key, value in config.items()})
        runpy.run_path(str(EXAMPLES.parent / "examples/consumer/__main__.py"))

    [machine] = under(engine, program)["gpu-work"]["objs"]

    validate(machine)
    [gpu] = machine["spec"]["template"]["spec"]["domain"]["devices"]["gpus"]
    assert gpu["deviceName"] == "nvidia.com/GH100_H100_SXM5_80GB"


def with_address(address):
    settings = example("hami")
    settings["pools"]["control"]["nodes"] = {"cp-1": address}
    return settings


def unknown():
    return pulumi.Output.from_input(pulumi.output.UNKNOWN)


def test_a_known_output_gives_the_same_inputs_as_its_text():
    def inputs(address):
        made = under(Engine(), lambda: GpuCluster("cluster", with_address(address())).urn)
        return json.dumps(made, default=lambda asset: asset.path, sort_keys=True)

    assert inputs(lambda: pulumi.Output.from_input("192.0.2.9\n")) == inputs(lambda: "192.0.2.9")


def test_an_unknown_address_previews_every_resource_and_shows_no_stand_in():
    made = under(Engine(), lambda: GpuCluster("cluster", with_address(unknown())).urn, preview=True)

    assert {"cp-1-member", "hami", "verify"} <= set(made)
    assert "198.19." not in repr(made)


def test_an_unknown_that_shapes_the_plan_is_refused():
    with pytest.raises(pulumi.RunError, match="topology is not known yet"):
        under(Engine(), lambda: GpuCluster("c", example("hami") | {"topology": unknown()}), preview=True)


def test_a_secret_map_is_refused_as_its_parts_would_show():
    def program():
        values = pulumi.Output.secret({"password": "p"})
        GpuCluster("c", example("hami") | {"addons": {"hami": {"values": values}}})

    with pytest.raises(pulumi.RunError, match="Make the single values secret"):
        under(Engine(), program)


def alone(component, **settings):
    pools = {"a": {"gpu": {"device": "l40s", "count": 2}, "nodes": ["gpu-1.example.com"]}}
    engine, settings = Engine(), {"kubernetes": {"version": "1.35"}, "pools": pools, **settings}
    made = under(engine, lambda: component("x", k8s.Provider("theirs"), settings).urn)
    assert not [kind for _, kind in engine.inputs if kind.startswith("command:")]
    assert "198.19." not in repr(made)
    return made


def test_hami_goes_onto_a_cluster_that_we_did_not_build():
    made = alone(Hami)

    assert made["x-hami"]["values"]["scheduler"]["kubeScheduler"]["image"]["tag"].startswith("v1.35.")
    assert (
        made["x-hami"]["values"]["devicePlugin"]["nvidiaNodeSelector"].items()
        <= made["x-gpu-1.example.com"]["metadata"]["labels"].items()
    )
    assert '"gpu-1.example.com"' in made["x-hami-node-config"]["data"]["config.json"]
    assert "x-gpu-operator" not in made


def test_so_does_kubevirt():
    made = alone(KubeVirt, addons=SOURCES)

    [device] = made["x-kubevirt-config"]["spec"]["configuration"]["permittedHostDevices"]["pciHostDevices"]
    assert made["x-kubevirt-config"]["spec"]["infra"]["nodePlacement"]["nodeSelector"] == {}
    assert device["pciVendorSelector"] == "10DE:26B9"
    selector = made["x-kubevirt-gpu-plugin"]["spec"]["template"]["spec"]["nodeSelector"]
    assert selector.items() <= made["x-gpu-1.example.com"]["metadata"]["labels"].items()


def test_a_component_refuses_pools_of_another_mode():
    with pytest.raises(pulumi.RunError, match="all of the mode hami"):
        alone(Hami, topology="device-plugin")
