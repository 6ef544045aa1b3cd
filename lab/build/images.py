"""Builds OCI images. Layers are plain tar files, which hosts unpack much faster than compressed ones."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ..cache import cached
from . import debian
from .commands import run
from .parts import Content, Image, Link
from .trees import MERGED_INTO_USR, cache_inputs, write_tree

MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
CONFIG_TYPE = "application/vnd.oci.image.config.v1+json"
LAYER_TYPE = "application/vnd.oci.image.layer.v1.tar"
SEARCH_PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
PYTHON_BASE = ["python3", "python3-grpcio", "python3-yaml", "iproute2", "iptables", "nftables", "conntrack"]


@dataclass(frozen=True)
class BuiltImage:
    manifest: bytes
    blobs: Mapping[str, Path | bytes]
    """The configuration and the layers, by digest."""


def digest_of(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def build_image(image: Image) -> BuiltImage:
    layers = [] if image.base == "scratch" else [_busybox_layer()]
    if image.base == "python":
        layers.append(_python_layer())
    if image.files:
        layers.append(_own_layer(image))
    digests = [(layer / "digest").read_text() for layer in layers]
    settings = {
        "Env": [SEARCH_PATH, *image.environment],
        "Entrypoint": image.entrypoint or None,
        "Cmd": image.command or None,
    } | ({"User": str(image.user)} if image.user else {})
    platform = {"architecture": "amd64", "os": "linux"}
    config = json.dumps({**platform, "config": settings, "rootfs": {"type": "layers", "diff_ids": digests}})
    config_digest = digest_of(config.encode())
    archives = {digest: layer / "layer.tar" for digest, layer in zip(digests, layers, strict=True)}
    manifest = {
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "config": {"mediaType": CONFIG_TYPE, "digest": config_digest, "size": len(config)},
        "layers": [
            {"mediaType": LAYER_TYPE, "digest": digest, "size": archives[digest].stat().st_size}
            for digest in digests
        ],
    }
    return BuiltImage(json.dumps(manifest).encode(), {config_digest: config.encode(), **archives})


def _own_layer(image: Image) -> Path:
    def build(folder: Path) -> None:
        with TemporaryDirectory() as scratch:
            tree = Path(scratch, "tree")
            write_tree(tree, image.files, all_executable=True)
            _pack(tree, folder)

    name = image.references[0].rpartition("/")[2].partition(":")[0]
    return cached(f"image-{name}", cache_inputs(image.files), build)


def _busybox_layer() -> Path:
    busybox = debian.programs() / "usr/bin/busybox"

    def build(folder: Path) -> None:
        # The applets come last on the search path, so a later layer's real `ip` wins.
        files: dict[str, Content] = {
            f"/usr/bin/{name}": Link("busybox") for name in run(busybox, "--list").split()
        }
        files["/usr/bin/busybox"] = busybox
        files["/etc/passwd"] = "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n"
        files["/etc/group"] = "root:x:0:\nnogroup:x:65534:\n"
        with TemporaryDirectory() as scratch:
            tree = Path(scratch, "tree")
            write_tree(tree, files)
            for name, mode in (("tmp", 0o1777), ("root", 0o700), ("run", 0o755), ("var", 0o755)):
                (tree / name).mkdir()
                (tree / name).chmod(mode)
            (tree / "var/run").symlink_to("../run")
            _pack(tree, folder)

    return cached("image-base-busybox", [str(busybox)], build)


def _python_layer() -> Path:
    unpacked = debian.unpacked("python-base", PYTHON_BASE, dependencies=True)

    def build(folder: Path) -> None:
        with TemporaryDirectory() as scratch:
            tree = Path(scratch, "tree")
            run("cp", "-a", unpacked, tree)
            run("rm", "-rf", *(tree / "usr/share" / name for name in ("doc", "man", "locale", "perl5")))
            # Debian makes these links and the byte code in package scripts, which have not run.
            tools = [
                name + action for name in ("iptables", "ip6tables") for action in ("", "-save", "-restore")
            ]
            write_tree(tree, {f"/usr/sbin/{name}": Link("xtables-nft-multi") for name in tools})
            _link_into_usr(tree)
            compile_all = ["-m", "compileall", "-q", "--invalidation-mode=unchecked-hash", "-x", "/tests?/"]
            libraries = [f"/usr/lib/{path.name}" for path in tree.glob("usr/lib/python3*")]
            run("chroot", tree, "/usr/bin/python3", *compile_all, *libraries)
            _pack(tree, folder)

    return cached("image-base-python", [str(unpacked)], build)


def _link_into_usr(tree: Path) -> None:
    for name in MERGED_INTO_USR:
        if not (tree / name).is_symlink():
            (tree / name).symlink_to(f"usr/{name}")


def _pack(tree: Path, folder: Path) -> None:
    _link_into_usr(tree)
    run("tar", "--create", "--numeric-owner", "--file", folder / "layer.tar", "-C", tree, ".")
    (folder / "digest").write_text(digest_of((folder / "layer.tar").read_bytes()))
