"""`pulumi up` with upstream's storage and network charts. The lab lacks their images, so no pod runs."""

from lab.cluster import Cluster
from lab.site import HostSpec, Lab

# The real one needs a kernel of the host's own.
EMPTY_NFS_CLIENT = """
mkdir -p /tmp/nfs/DEBIAN; cd /tmp
printf 'Package: nfs-common\\nVersion: 1:2.8\\nArchitecture: all\\n' > nfs/DEBIAN/control
dpkg-deb --build nfs; dpkg --install nfs.deb
"""
SOURCES = {
    "democraticCsi": "democratic-csi",
    "snapshotController": "snapshot-controller",
    "whereabouts": "whereabouts-chart",
    "multus": "multus-daemonset-thick.yml",
    "ovsCni": "ovs-cni.yml",
}


def test_they_install_in_one_up_and_leave_in_the_next(folder):
    with Lab([HostSpec("cp-1")]) as lab:
        cluster = Cluster(lab)
        lab.hosts["cp-1"].run(EMPTY_NFS_CLIENT)
        settings = {"pools": {"control": {"role": "control-plane", "nodes": cluster.nodes("cp-1")}}}
        parked = {"nas-1": {"address": lab.spare_address(), "parked": True}}
        nas = {"role": "storage", "zfs": {"disks": ["/dev/disk/by-id/a"]}, "nodes": parked}
        cluster.configure(
            {
                "pools": settings["pools"] | {"nas": nas},
                "network": {"secondary": {"x": {"vxlan": 7, "range": "198.51.100.0/24", "pools": ["nas"]}}},
                "addons": {key: {"source": str(folder / name)} for key, name in SOURCES.items()},
            }
        )
        cluster.up()
        cluster.fetch_kubeconfig()

        assert (
            cluster.get("volumesnapshotclass", "nas")["driver"]
            == cluster.get("storageclass", "nas")["provisioner"]
        )
        assert cluster.get("network-attachment-definitions", "x")
        assert cluster.planned() == {}

        cluster.configure(settings)
        cluster.up()

        assert cluster.get("csidrivers")["items"] == []
