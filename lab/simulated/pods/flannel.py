"""Simulated flanneld v0.28.9. The network that it builds, with vxlan or host-gw, is real.

The chart's policy controller does not run beside it, so network policies are not enforced.
"""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from ipaddress import IPv4Network
from pathlib import Path
from typing import Any

from . import api
from .api import Object, dig
from .flannel_interface import choose, parse_flags

PREFIX = "flannel.alpha.coreos.com/"
SETTINGS = Path("/etc/kube-flannel")
CONFLIST = Path("/etc/cni/net.d/10-flannel.conflist")
VXLAN_OVERHEAD = 50


@dataclass(frozen=True)
class Lease:
    subnet: str
    address: str
    mac: str | None

    @property
    def gateway(self) -> str:
        return self.subnet.partition("/")[0]


def run(*command: object, check: bool = True) -> str | None:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if check and done.returncode:
        raise OSError(f"{' '.join(done.args)}: {done.stderr.strip()}")
    return None if done.returncode else done.stdout


def show(*query: str) -> list[Object]:
    return list(json.loads(run("ip", "-json", *query, check=False) or "[]"))


def _route(target: str) -> Object | None:
    return next(iter(show("route", "show" if target == "default" else "get", target)), None)


def leases(nodes: list[Object], backend: str) -> set[Lease]:
    found = set()
    for node in nodes:
        notes = dig(node, "metadata", "annotations", default={})
        if notes.get(PREFIX + "backend-type") == backend and (subnet := node["spec"].get("podCIDR")):
            mac = dig(json.loads(notes[PREFIX + "backend-data"]), "VtepMAC")
            found.add(Lease(subnet, notes[PREFIX + "public-ip"], mac))
    return found


def cni_config(template: Object, network: str, subnet: str, mtu: int, masquerades: bool) -> Object:
    """The `flannel` CNI plugin only passes these settings on to `bridge`, so write them directly."""
    ipam = {"type": "host-local", "ranges": [[{"subnet": subnet}]], "routes": [{"dst": network}]}
    bridge = {"type": "bridge", "isGateway": True, "ipMasq": not masquerades, "mtu": mtu, "ipam": ipam}
    plugins = [bridge | p.get("delegate", {}) if p["type"] == "flannel" else p for p in template["plugins"]]
    return template | {"plugins": plugins}


def _make_vxlan(backend: Object, interface: str, address: str, subnet: str, mtu: int) -> tuple[str, str]:
    name = f"flannel.{backend.get('VNI', 1)}"
    wanted = {"link": interface, "local": address, "port": backend.get("Port", 8472)}
    existing = next(iter(show("-details", "link", "show", name)), None)
    if existing and not wanted.items() <= existing["linkinfo"]["info_data"].items():
        run("ip", "link", "delete", name)
    if not show("link", "show", name):
        tunnel = ["id", backend.get("VNI", 1), "dev", interface, "local", address, "dstport", wanted["port"]]
        # With an address of its own, the link keeps it; udev would replace a random one.
        mac = "02:" + os.urandom(5).hex(":")
        run("ip", "link", "add", name, "address", mac, "type", "vxlan", *tunnel, "nolearning")
    run("ip", "address", "replace", f"{subnet.partition('/')[0]}/32", "dev", name)
    run("ip", "link", "set", name, "mtu", mtu, "up")
    return name, show("link", "show", name)[0]["address"]


def _connect(peer: Lease, link: str, action: str) -> None:
    check = action == "replace"
    if peer.mac:
        run(
            "ip",
            "neighbour",
            action,
            peer.gateway,
            "lladdr",
            peer.mac,
            "dev",
            link,
            "nud",
            "permanent",
            check=check,
        )
        run(
            "bridge",
            "fdb",
            action,
            peer.mac,
            "dev",
            link,
            "dst",
            peer.address,
            "self",
            "permanent",
            check=check,
        )
        run("ip", "route", action, peer.subnet, "via", peer.gateway, "dev", link, "onlink", check=check)
    else:
        run("ip", "route", action, peer.subnet, "via", peer.address, "dev", link, check=check)


def _firewall(network: str, masquerades: bool) -> None:
    rules = [f"FORWARD {side} {network} -j ACCEPT" for side in ("-s", "-d")]
    if masquerades:
        rules.append(f"POSTROUTING -t nat -s {network} ! -d {network} -j MASQUERADE")
    for rule in rules:
        if run("iptables", "-w", "-C", *rule.split(), check=False) is None:
            run("iptables", "-w", "-A", *rule.split())


def _start(flags: Any, config: Object, node: Object) -> str:
    """Set up this node, and return the link that leads to the others."""
    backend, network, subnet = config["Backend"], config["Network"], node["spec"].get("podCIDR")
    if not subnet or not IPv4Network(subnet).subnet_of(IPv4Network(network)):
        sys.exit(f'failed to acquire lease: "{network}" does not contain the node\'s PodCIDR "{subnet}"')
    flags.public_ip = dig(node, "metadata", "annotations", PREFIX + "node-public-ip") or flags.public_ip
    addresses = {link["ifname"]: [a["local"] for a in link["addr_info"]] for link in show("-4", "address")}
    if not (chosen := choose(flags, addresses, _route)):
        sys.exit("Failed to find any valid interface to use")
    link, address = chosen
    print(f"simulated flanneld: using interface with name {link} and address {address}")
    print("simulated flanneld: no network policy is enforced here")
    mtu, data = backend.get("MTU") or show("link", "show", link)[0]["mtu"], None
    if backend["Type"] == "vxlan":
        mtu -= VXLAN_OVERHEAD
        link, mac = _make_vxlan(backend, link, address, subnet, mtu)
        data = {"VNI": backend.get("VNI", 1), "VtepMAC": mac}
    _firewall(network, flags.ip_masq)
    public = (
        dig(node, "metadata", "annotations", PREFIX + "public-ip-overwrite") or flags.public_ip or address
    )
    notes = {"backend-type": backend["Type"], "backend-data": json.dumps(data), "public-ip": public}
    up = {"type": "NetworkUnavailable", "status": "False", "reason": "FlannelIsUp"}
    annotations = {PREFIX + key: value for key, value in (notes | {"kube-subnet-manager": "true"}).items()}
    change = {"metadata": {"annotations": annotations}, "status": {"conditions": [up]}}
    api.patch(f"{api.NODES}/{node['metadata']['name']}/status", change, "strategic-merge")
    if (template := SETTINGS / "cni-conf.json").exists():
        conflist = cni_config(json.loads(template.read_text()), network, subnet, mtu, flags.ip_masq)
        CONFLIST.with_suffix(".new").write_text(json.dumps(conflist, indent=2))
        CONFLIST.with_suffix(".new").replace(CONFLIST)
    return link


def main() -> None:
    flags, config = parse_flags(sys.argv[1:]), json.loads((SETTINGS / "net-conf.json").read_text())
    backend, name = config["Backend"]["Type"], os.environ["NODE_NAME"]
    if not flags.kube_subnet_mgr:
        sys.exit("Without --kube-subnet-mgr, flanneld looks for an etcd of its own.")
    if backend not in ("vxlan", "host-gw"):
        sys.exit(f"The simulated flanneld has the back ends vxlan and host-gw, not {backend}.")
    link, connected = "", set[Lease]()

    def reconcile() -> None:
        nonlocal link, connected
        link = link or _start(flags, config, api.get(f"{api.NODES}/{name}"))
        peers = leases([node for node in api.items(api.NODES) if node["metadata"]["name"] != name], backend)
        for peer in connected - peers:
            _connect(peer, link, "delete")
        for peer in peers - connected:
            _connect(peer, link, "replace")
        connected = peers
        Path("/run/flannel/ready").touch()

    api.follow([api.NODES], reconcile)
