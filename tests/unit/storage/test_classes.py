import json
import random
from ipaddress import IPv4Network

import pytest
from cryptography.hazmat.primitives import serialization

from components.assembly.node_additions import additions_to
from components.config.derived.storage_classes import nfs_clients, reachable_classes
from components.config.loading.load import load_settings
from components.nodes.requests.member import wanted_taints
from components.storage.classes import storage_classes
from components.storage.csi import CONFIG_FILE, drivers
from components.storage.local_path import local_path_chart

from ..config.files import findings
from ..engine import example, run
from ..gpu.stacks import NAS, node_of, stack_of

SITE_NFS = {"nfs": {"data": {"server": "nfs.example.com", "path": "/export"}}}


def additions(stack, name="nas-1"):
    return additions_to(stack, node_of(stack, name))


def revealed(value):
    return value["value"] if isinstance(value, dict) and "value" in value else value


def test_the_drivers_config_and_the_host_agree_on_account_sudo_and_datasets():
    stack = stack_of({"nas": NAS})
    [driver], host = drivers(stack), additions(stack).host_sections

    assert driver.config["sshConnection"]["username"] == host["csiAccount"]["name"] == "democratic-csi"
    zfs = driver.config["zfs"]
    assert zfs["cli"]["sudoEnabled"] and zfs["datasetEnableQuotas"]
    assert zfs["datasetParentName"] == host["nfsExports"]["volumes"] == "tank/volumes"
    assert zfs["detachedSnapshotsDatasetParentName"] == host["nfsExports"]["snapshots"] == "tank/snapshots"
    assert driver.chart.values["storageClasses"][0]["allowVolumeExpansion"]
    assert additions(stack, "cp").host_sections.keys() & {"nfsClient", "nfsExports", "zfs"} == {"nfsClient"}


def test_the_key_is_in_a_secret_alone_and_its_public_half_on_the_storage_node_alone(offline):
    engine = run(example("storage-network"))
    inputs = {name: given for (name, _), given in engine.inputs.items()} | engine.claims
    stored = inputs.pop("csi-nas-config")["stringData"]
    key = json.loads(revealed(revealed(stored)[CONFIG_FILE]))["sshConnection"]["privateKey"]
    public = serialization.load_pem_private_key(key.encode(), None).public_key()
    line = public.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode()

    texts = {name: repr(given) for name, given in inputs.items()}
    assert [name for name, text in texts.items() if key.splitlines()[1] in text] == []
    assert [name for name, text in texts.items() if line in text] == ["nas-1-claim"]


def test_a_new_node_changes_the_lists_of_clients_and_peers_and_restarts_no_driver(offline):
    settings = example("storage-network")
    before = run(settings).inputs
    settings["pools"]["cpu"] = {"nodes": {"cpu-1": "192.0.2.60"}}
    after = run(settings).inputs

    def plain(inputs):
        return json.dumps(inputs, default=lambda asset: asset.path, sort_keys=True)

    changed = {key[0] for key in before if plain(before[key]) != plain(after[key])}
    steps = ("edit", "prepare", "member")
    hosts = {f"{node}-{step}" for node in ("nas-1", "l40s-01", "l40s-02") for step in steps}
    assert changed == {"edit", "roster", "labels", "teardown", "verify", *hosts}


@pytest.mark.parametrize("seed", range(10))
def test_the_clients_are_exactly_the_nodes(seed):
    addresses = {f"198.51.100.{last}" for last in random.Random(seed).sample(range(1, 40), 25)}
    stack = stack_of({"cpu": {"nodes": {f"n{i}": address for i, address in enumerate(addresses)}}})
    admitted = {str(address) for part in nfs_clients(stack) for address in IPv4Network(part)}
    assert admitted == addresses | {"192.0.2.10"}


@pytest.mark.parametrize(
    ("pool", "platforms", "keys"),
    [({}, [], ["gpucluster.io/role"]), ({}, ["gshare"], ["gshare.io/role"]), ({"schedulable": True}, [], [])],
)
def test_workloads_stay_off_a_storage_node(pool, platforms, keys):
    stack = stack_of({"nas": NAS | pool}, platforms=platforms)
    assert [taint["key"] for taint in wanted_taints(node_of(stack, "nas-1"), additions(stack))] == keys


def test_gshare_gets_the_names_that_it_expects():
    stack = stack_of({"nas": NAS}, platforms=["gshare"])
    [driver], host = drivers(stack), additions(stack).host_sections

    assert (host["zfs"]["pool"], host["zfs"]["arcMib"]) == ("gshare", 3072)
    assert host["csiAccount"]["name"] == "gshare-csi"
    assert driver.chart.release == driver.chart.namespace == "gshare-storage"
    assert driver.chart.values["csiDriver"]["name"] == "org.democratic-csi.gshare-nfs"
    assert driver.chart.values["storageClasses"][0]["name"] == "gshare-data"


@pytest.mark.parametrize(
    ("given", "addons", "default"),
    [
        ({}, {}, "local-path"),
        ({"defaultClass": "nas"}, {}, "nas"),
        ({}, {"localPath": {"enabled": False}}, "data"),
    ],
)
def test_one_class_is_the_default_in_the_cluster_and_the_outputs(given, addons, default):
    stack = stack_of({"nas": NAS}, storage=SITE_NFS | given, addons=addons)
    made = [driver.chart.values["storageClasses"][0] for driver in drivers(stack)]
    made += [] if addons else [local_path_chart(stack).values["storageClass"]]

    assert [entry["name"] for entry in made if entry["defaultClass"]] == [default]
    assert [name for name, info in storage_classes(stack).items() if info.default] == [default]


def test_a_parked_servers_class_is_not_verified():
    parked = NAS | {"nodes": {"nas-1": {"address": "192.0.2.41", "parked": True}}}
    assert reachable_classes(stack_of({"nas": parked}, storage=SITE_NFS)) == ["data"]


@pytest.mark.parametrize(
    ("zfs", "more", "expected"),
    [
        ("disks: [/dev/sdb]", "", "warning pools.nas.zfs.disks[0]: /dev/sdb may be another disk"),
        ("disks: [/dev/sdb], wipe: [/dev/sdb]", "", "pools.nas.zfs.disks[0]: /dev/sdb may be another disk"),
        ("disks: [/dev/disk/by-id/a], pool: mirror1", "", "pools.nas.zfs.pool: "),
        ("disks: [/dev/disk/by-id/a], account: root", "", "pools.nas.zfs.account: root is a login"),
        ("disks: [/dev/disk/by-id/a], storageClass: local-path", "", "pools.nas.zfs.storageClass: another"),
        (
            "disks: [/dev/disk/by-id/a]",
            "storage: {defaultClass: nass}",
            "storage.defaultClass: the stack has no",
        ),
        (
            "disks: [/dev/disk/by-id/a]",
            "namespaces: {csi-nas: {}}",
            "namespaces.csi-nas: this name is reserved",
        ),
    ],
)
def test_a_mistake_is_named(zfs, more, expected):
    [found] = findings(f"""
        pools:
          control: {{role: control-plane, nodes: {{cp: 192.0.2.11}}}}
          nas: {{role: storage, zfs: {{{zfs}}}, nodes: {{nas: 192.0.2.41}}}}
        {more}
    """)
    assert found.startswith(expected)


def test_a_driver_follows_only_an_edit_that_its_server_has_taken(offline):
    assert "nas-1-prepare" in run(example("storage-network")).waits_for("csi-nas-config")


def test_the_users_driver_config_reaches_the_secret():
    values = {"driver": {"config": {"nfs": {"dirPermissionsMode": "0770"}}}}
    share = {"a": {"server": "192.0.2.50", "path": "/x"}}
    stack = load_settings(
        example("hami") | {"storage": {"nfs": share}, "addons": {"democraticCsi": {"values": values}}}
    ).stack
    [driver] = drivers(stack)
    assert (driver.config["nfs"]["dirPermissionsMode"], driver.config["nfs"]["shareBasePath"]) == (
        "0770",
        "/x",
    )
