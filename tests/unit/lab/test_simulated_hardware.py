import errno
import json
import random

import pytest

from lab.errors import LabError
from lab.simulated.hardware import boot, hardware_names, read_hardware, write_tree
from lab.simulated.host.filesystem import KernelFiles
from lab.simulated.host.tree import PCI, tree, write
from tests.shared_data import shared

GPU, ADAPTER = "0000:21:00.0", "0000:22:00.0"
ENTRY = {"address": GPU, "class": "0302", "id": "10de:2330", "iommuGroup": None}


def refused(kernel, path, text):
    with pytest.raises(OSError) as failure:
        write(kernel, path, text)
    return failure.value.errno


def assert_whole(root, hardware):
    write_tree(root, hardware)
    assert [link for link in root.rglob("*") if link.is_symlink() and not link.exists()] == []
    assert len(list((root / PCI / "devices").iterdir())) == len(read_hardware(hardware))


@pytest.mark.parametrize("name", hardware_names())
def test_a_machine_shows_what_backs_its_uplink_and_root_disk(tmp_path, name):
    assert_whole(tmp_path, name)
    assert (tmp_path / "sys/class/net/eth0/device").resolve().name == "0000:03:00.0"
    assert "0000:02:00.0" in (tmp_path / "sys/dev/block/259:1").resolve().parts


def test_public_listings_make_whole_trees(tmp_path):
    for listing in shared("hardware").glob("*.json"):
        assert_whole(tmp_path / listing.stem, listing)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "is not JSON"),
        ("[]", "needs a list"),
        (json.dumps({"devices": [ENTRY | {"address": "../x"}]}), r"devices\[0\].address"),
        (json.dumps({"devices": [ENTRY | {"class": 302}]}), r"devices\[0\].class"),
        (json.dumps({"devices": [ENTRY | {"iommuGroup": "../x"}]}), "iommuGroup"),
        (json.dumps({"devices": [ENTRY | {"backs": "disk"}]}), "root-disk"),
        (json.dumps({"devices": [ENTRY, ENTRY]}), "repeats the address"),
    ],
)
def test_a_bad_hardware_file_is_explained(tmp_path, text, message):
    (tmp_path / "host.json").write_text(text)
    with pytest.raises(LabError, match=message):
        read_hardware(tmp_path / "host.json")


def test_an_unknown_name_gets_the_known_ones():
    with pytest.raises(LabError, match="hgx-h100"):
        read_hardware("h100")


def test_an_override_neither_unbinds_nor_loads_a_module():
    kernel = boot("l40s")
    write(kernel, f"{PCI}/devices/{ADAPTER}/driver_override", "vfio-pci\n")
    write(kernel, f"{PCI}/drivers_probe", ADAPTER)
    assert kernel.find(ADAPTER).driver == "mlx5_core"
    write(kernel, f"{PCI}/drivers/mlx5_core/unbind", ADAPTER)
    write(kernel, f"{PCI}/drivers_probe", ADAPTER)
    assert kernel.find(ADAPTER).driver is None
    assert not any(path.startswith(f"{PCI}/devices/{ADAPTER}/net") for path in tree(kernel))
    kernel.load("vfio_pci")
    assert f"dev/vfio/{kernel.find(ADAPTER).group}" in tree(kernel)


def test_bad_writes_get_the_kernels_errors():
    kernel = boot("l40s")
    kernel.load("vfio_pci")
    assert refused(kernel, f"{PCI}/drivers/vfio-pci/bind", GPU) == errno.ENODEV
    assert refused(kernel, f"{PCI}/drivers/vfio-pci/unbind", ADAPTER) == errno.ENODEV
    assert refused(kernel, f"{PCI}/drivers/mlx5_core/bind", ADAPTER) == errno.EBUSY
    assert refused(kernel, f"{PCI}/drivers_probe", "0000:ff:00.0") == errno.ENODEV
    kernel.find(GPU).group, kernel.find(GPU).override = None, "vfio-pci"
    assert refused(kernel, f"{PCI}/drivers/vfio-pci/bind", GPU) == errno.EINVAL


def test_nouveau_keeps_nvidias_module_out():
    kernel = boot("l40s")
    kernel.load("nouveau")
    assert refused(kernel, "control", "load nvidia 580.1 open") == errno.ENODEV
    assert "proc/driver/nvidia/version" not in tree(kernel)


def test_vgpus_fill_a_card_and_are_lost_with_the_driver():
    kernel = boot("l40s")
    kernel.load("nvidia", "580.1", "open")
    assert refused(kernel, "control", f"enable-functions {GPU}") == errno.ENOENT
    kernel.unload("nvidia")
    kernel.load("nvidia", "580.1", "vgpu")
    write(kernel, "control", f"enable-functions {GPU}")
    folders = [f"{PCI}/devices/{one.address}/nvidia" for one in kernel.functions_of(kernel.find(GPU))]
    assert "1155  : NVIDIA L40S-24Q\n" in tree(kernel)[f"{folders[0]}/creatable_vgpu_types"]
    write(kernel, f"{folders[0]}/current_vgpu_type", "1155")
    assert refused(kernel, f"{folders[1]}/current_vgpu_type", "1153") == errno.EINVAL
    write(kernel, f"{folders[1]}/current_vgpu_type", "1155")
    assert refused(kernel, f"{folders[2]}/current_vgpu_type", "1155") == errno.EINVAL
    kernel.unload("nvidia")
    assert tree(kernel)[f"{PCI}/devices/{GPU}/sriov_numvfs"] == "0\n"


def test_both_sides_of_a_binding_agree_after_any_writes():
    chance, kernel = random.Random(1), boot("l40s")
    files, accepted = KernelFiles(kernel), 0
    for _ in range(400):
        address, driver = chance.choice(list(kernel.devices)), chance.choice(kernel.drivers)
        path, text = chance.choice(
            [
                ("control", f"{chance.choice(['load', 'unload'])} {chance.choice(['vfio_pci', 'nouveau'])}"),
                (f"{PCI}/devices/{address}/driver_override", chance.choice(["\n", driver])),
                (f"{PCI}/drivers/{driver}/{chance.choice(['bind', 'unbind'])}", address),
                (f"{PCI}/drivers_probe", address),
            ]
        )
        try:
            accepted += bool(files("write", f"/{path}", text.encode(), 0, 0))
        except OSError as error:
            assert error.errno in (errno.ENODEV, errno.EBUSY)
        holders = [
            name for name in kernel.drivers if address in files("readdir", f"/{PCI}/drivers/{name}", 0)
        ]
        folder = f"/{PCI}/devices/{address}"
        links = [
            files("readlink", f"{folder}/{name}") for name in files("readdir", folder, 0) if name == "driver"
        ]
        assert links == [f"../../drivers/{name}" for name in holders]
    assert accepted > 200
