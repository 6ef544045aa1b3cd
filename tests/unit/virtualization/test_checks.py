import pytest
from pydantic import SecretStr

from .stacks import (
    H100,
    HAMI,
    IMAGE,
    OPERATOR,
    PACKAGE,
    REFERENCE,
    errors_of,
    passthrough,
    vgpu,
    warnings_of,
)

ADAPTER = {"device": "15b3:1021", "count": 8}
OLD_KUBEVIRT = {"kubernetes": {"version": "1.35"}, "addons": {"kubevirt": {"version": "v1.8.4"}}}
LICENSED = {**PACKAGE, "licence": SecretStr("token")}


def kubevirt_values(**values):
    return {"addons": {"kubevirt": {"values": values}}}


def permitting(*entries):
    return kubevirt_values(configuration={"permittedHostDevices": {"pciHostDevices": list(entries)}})


def manager(**keys):
    return {"vgpu": {"manager": keys}}


REFUSED = {
    "a hand-written name that the plugin does not offer": (
        [passthrough("t4")],
        permitting({"pciVendorSelector": "10de:1eb8", "resourceName": "nvidia.com/TU104GL_T4"}),
        "addons.kubevirt.values.configuration.permittedHostDevices.pciHostDevices",
        "permits 10DE:1EB8 as nvidia.com/TU104GL_T4, but the nodes will offer "
        "10DE:1EB8 as nvidia.com/TU104GL_TESLA_T4 (external)",
    ),
    "SR-IOV vGPU before KubeVirt 1.9": (
        [vgpu()],
        {"vgpu": PACKAGE, **OLD_KUBEVIRT},
        "addons.kubevirt.version",
        "Use v1.9.0 or later",
    ),
    "two profiles for one id": (
        [vgpu(), vgpu(profile="L40S-4Q", device="10de:26b9")],
        {"vgpu": PACKAGE},
        "pools.p1.gpu",
        "as vGPU L40S-4Q here and as vGPU L40S-24Q in pool p0",
    ),
    "a profile and passthrough for one id": (
        [vgpu(), passthrough("l40s")],
        {"vgpu": PACKAGE},
        "pools.p1.gpu",
        "whole here and as vGPU L40S-24Q in pool p0",
    ),
    "a card that the manager has dropped, by package": (
        [vgpu("10de:15f8", "P100-8Q")],
        manager(package="/srv/800/nvidia-vgpu-ubuntu-595_595.58.02_amd64.deb"),
        "vgpu.manager.package",
        "branch 595 of the vGPU Manager would install and then ignore 10de:15f8",
    ),
    "a card that the manager has dropped, by image": (
        [vgpu("10de:1db4", "V100-8Q")],
        manager(image="registry.example.com/nvidia/vgpu-manager:595.58.02"),
        "vgpu.manager.image",
        "Use branch 580",
    ),
    "a card whose types the operator does not know": (
        [vgpu("p40", "P40-8Q")],
        manager(image="registry.example.com/nvidia/vgpu-manager:535.261.04"),
        "pools.p0.gpu.device",
        "Give vgpu.manager.package",
    ),
    "the operator's vGPU Manager turned off": (
        [vgpu("l40s", "L40S-24Q")],
        {"vgpu": IMAGE, "addons": {"gpuOperator": {"values": {"vgpuManager": {"enabled": False}}}}},
        "addons.gpuOperator.values.vgpuManager.enabled",
        "would offer no GPUs",
    ),
    "the operator's sandbox plugin turned off": (
        [REFERENCE],
        {"addons": {"gpuOperator": {"enabled": True, "values": {"sandboxDevicePlugin": {"enabled": False}}}}},
        "addons.gpuOperator.values.sandboxDevicePlugin.enabled",
        "would offer no GPUs",
    ),
    "an image that has its OS suffix": (
        [vgpu()],
        manager(image="example.com/vgpu:580.1-ubuntu22.04"),
        "vgpu.manager.image",
        "Write example.com/vgpu:580.1.",
    ),
    "an image with no version": (
        [vgpu()],
        manager(image="example.com/vgpu"),
        "vgpu.manager.image",
        "version",
    ),
    "an image with no operator": (
        [vgpu()],
        {"vgpu": IMAGE, "addons": {"gpuOperator": {"enabled": False}}},
        "vgpu.manager.image",
        "Enable the operator",
    ),
    "no manager": ([vgpu()], {}, "vgpu.manager", "none is given"),
    "two managers": ([vgpu()], manager(**IMAGE["manager"], **PACKAGE["manager"]), "vgpu.manager", "both"),
    "no profile": ([vgpu(profile=None)], {"vgpu": PACKAGE}, "pools.p0.gpu.profile", "such as L40S-48C"),
    "a MIG profile": (
        [vgpu(profile="1g.10gb")],
        {"vgpu": PACKAGE},
        "pools.p0.gpu.profile",
        "not a vGPU type",
    ),
    "a MIG-backed type": ([vgpu("a30", "A30-1-6C")], {"vgpu": PACKAGE}, "pools.p0.gpu.profile", "MIG"),
    "another card's type": ([vgpu(profile="L40-24Q")], {"vgpu": PACKAGE}, "pools.p0.gpu.profile", "not L40."),
    "too large a type": ([vgpu(profile="L40S-96Q")], {"vgpu": PACKAGE}, "pools.p0.gpu.profile", "96 GiB"),
    "a name for what the operator names": (
        [vgpu("t4", "T4-4Q", resourceName="example.com/t4")],
        {"vgpu": IMAGE},
        "pools.p0.gpu.resourceName",
        "vgpu.manager.package",
    ),
    "two names for one id": (
        [REFERENCE, {**H100, "hostDevices": [{**ADAPTER, "resourceName": "example.com/ib"}]}],
        {},
        "pools.p1.hostDevices[0]",
        "example.com/ib here and mellanox.com/cx7_ib_pf in pool p0",
    ),
    "two advertisers for one switch": (
        [H100, passthrough("h200-sxm", 8, resourceName="example.com/h200")],
        {},
        "pools.p1.gpu",
        "10de:22a3 is also in pool p0",
    ),
    "one name for two ids of a node": (
        [
            {
                **H100,
                "hostDevices": [
                    ADAPTER,
                    {"device": "15b3:101b", "count": 1, "resourceName": "mellanox.com/cx7_ib_pf"},
                ],
            }
        ],
        {},
        "pools.p0.hostDevices[1]",
        "a VM could get either",
    ),
    "switches listed again": (
        [{**H100, "hostDevices": [{"device": "10DE:22A3", "count": 4}]}],
        {},
        "pools.p0.hostDevices[0]",
        "already passes 10de:22a3",
    ),
    "the containers' name": (
        [passthrough("t4", resourceName="nvidia.com/gpu")],
        {},
        "pools.p0.gpu.resourceName",
        "GPUs in containers",
    ),
    "fewer addresses than cards": (
        [passthrough("t4", 2, addresses=["01:00.0"])],
        {},
        "pools.p0.gpu.addresses",
        "count is 2",
    ),
    "host devices without VMs": ([{**HAMI, "hostDevices": [ADAPTER]}], {}, "pools.p0.hostDevices", "rdma"),
    "a mode label by hand": (
        [{**H100, "labels": {"nvidia.com/gpu.deploy.operands": "true"}}],
        {},
        'pools.p0.labels["nvidia.com/gpu.deploy.operands"]',
        "two owners",
    ),
    "an uninstall that deletes VMs": (
        [H100],
        kubevirt_values(uninstallStrategy="RemoveWorkloads"),
        "addons.kubevirt.values.uninstallStrategy",
        "delete every VM",
    ),
    "an uninstall that deletes disks": (
        [H100],
        {"addons": {"cdi": {"values": {"uninstallStrategy": None}}}},
        "addons.cdi.values.uninstallStrategy",
        "delete every DataVolume",
    ),
    "a list for a map": (
        [H100],
        kubevirt_values(configuration=["x"]),
        "addons.kubevirt.values.configuration",
        "Write a map",
    ),
    "one gate as text": (
        [H100],
        kubevirt_values(configuration={"developerConfiguration": {"featureGates": "Sidecar"}}),
        "addons.kubevirt.values.configuration.developerConfiguration.featureGates",
        "[Sidecar]",
    ),
    "the operator out of sandbox mode": (
        [H100],
        {"addons": {"gpuOperator": {"enabled": True, "values": {"sandboxWorkloads": {"enabled": False}}}}},
        "addons.gpuOperator.values.sandboxWorkloads.enabled",
        "takes their GPUs",
    ),
}


@pytest.mark.parametrize(("pools", "settings", "key", "text"), REFUSED.values(), ids=REFUSED)
def test_refused(pools, settings, key, text):
    errors = errors_of(*pools, **settings)
    assert list(errors) == [key]
    assert text in errors[key]


OURS = {"resourceName": "nvidia.com/TU104GL_TESLA_T4", "externalResourceProvider": True}
ACCEPTED = {
    "two mediated profiles and passthrough for one id": (
        [vgpu("t4", "T4-4Q"), vgpu("t4", "T4-8Q"), passthrough("t4")],
        {"vgpu": LICENSED, **OLD_KUBEVIRT},
    ),
    "one profile in two pools": ([vgpu(), vgpu(profile="nvidia l40s-24q", count=4)], {"vgpu": LICENSED}),
    "one card in VMs and in containers": ([HAMI, passthrough("l4")], {}),
    "a list that holds ours": (
        [passthrough("t4")],
        permitting(
            {"pciVendorSelector": "10de:1eb8", **OURS},
            {"pciVendorSelector": "8086:6f54", "resourceName": "intel.com/qat"},
        ),
    ),
}


@pytest.mark.parametrize(("pools", "settings"), ACCEPTED.values(), ids=ACCEPTED)
def test_accepted(pools, settings):
    assert errors_of(*pools, **settings) == {}


WARNED = {
    "vgpu.licence": ([vgpu()], {"vgpu": PACKAGE}),
    "addons.kubevirt.version": ([vgpu("a10", "A10-12Q")], {"vgpu": LICENSED, **OLD_KUBEVIRT}),
    "pools.p0.gpu.profile": ([vgpu("10de:13bd", "M10-2Q")], {"vgpu": LICENSED}),
    "pools.p0.gpu.addresses": ([passthrough("h100-sxm", 2, addresses=["18:00.0", "2a:00.0"])], {}),
    "pools.p1.gpu": ([passthrough("a100-pcie-40gb"), passthrough("10de:20b1")], {}),
    "addons.gpuOperator.enabled": ([H100], {"platforms": ["cosmicac"], "addons": OPERATOR}),
    "addons.kubevirtGpuPlugin.version": ([H100], {"addons": {"kubevirtGpuPlugin": {"version": "v1.2.0"}}}),
}


@pytest.mark.parametrize("key", WARNED)
def test_warned(key):
    pools, settings = WARNED[key]
    assert key in warnings_of(*pools, **settings)
