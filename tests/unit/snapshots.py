"""Small snapshots in etcd's file format. test_backup_programs.py holds the reader to a real etcd."""

import gzip
import struct

PAGE = 4096
ROOT_CA = b"/registry/configmaps/kube-system/kube-root-ca.crt"
KUBEADM = b"/registry/configmaps/kube-system/kubeadm-config"


def _field(number, content):
    size, encoded = len(content), b""
    while size > 127:
        encoded, size = encoded + bytes([size & 127 | 128]), size >> 7
    return bytes([number << 3 | 2]) + encoded + bytes([size]) + content


def _page(flags, count, body):
    return (struct.pack("<8xHH4x", flags, count) + body).ljust(PAGE, b"\0")


def _leaf(key, value):
    return _page(2, 1, struct.pack("<IIII", 0, 16, len(key), len(value)) + key + value)


def database(writes):
    """`writes` are keys and values, in order. None deletes. Each gets a leaf under one branch."""
    meta = _page(4, 0, struct.pack("<IIIIQ24xQ", 0xED0CDAED, 2, PAGE, 0, 2, 1))
    branch = _page(1, len(writes), b"".join(struct.pack("<8xQ", 4 + index) for index in range(len(writes))))
    leaves = [
        _leaf(
            struct.pack(">QcQ", index, b"_", 0) + (b"t" if value is None else b""),
            _field(1, key) + b"\x10\x01" + _field(5, value or b""),
        )
        for index, (key, value) in enumerate(writes)
    ]
    return b"".join([meta, meta, _leaf(b"key", struct.pack("<Q8x", 3)), branch, *leaves])


def snapshot(identity, cluster="prod", version="1.36.5", then=()):
    configuration = f"kind: ClusterConfiguration\nclusterName: {cluster}\nkubernetesVersion: v{version}\n"
    writes = [(ROOT_CA, identity.files["ca.crt"].encode()), (KUBEADM, configuration.encode()), *then]
    return gzip.compress(database(writes))
