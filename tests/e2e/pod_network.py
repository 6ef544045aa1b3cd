"""A pod network on the emulated host, laid out as flannel does, with a real API server beside it.

A pod is a network namespace and a Pod object. The client's side stands for a second node, and for the LAN.
"""

import json
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from lab.build import conda, debian
from lab.cluster import eventually
from lab.emulated.disk import ADDRESS, CLIENT_ADDRESS

PACKETS = Path(__file__).with_name("packets.py")
KUBERNETES = "1.34.3"
PODS, HERE, THERE = "10.244.0.0/16", "10.244.1.", "10.244.2."
OTHER_NODE, FORGED = f"{THERE}0", "198.51.100.9"
AS_THE_NODE, EVERYONE = f"{HERE}0", f"{HERE}255"
UDP_PORTS = (8472, 5353)
POD_PORTS = (80, 2049, 9395)
ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
BRIDGE = f"""
modprobe br_netfilter
echo 1 > /proc/sys/net/ipv4/ip_forward
ip link add cni0 type bridge
ip address add {HERE}1/24 dev cni0
ip link set cni0 up
ip route add {THERE}0/24 via {CLIENT_ADDRESS}
ip route add {FORGED} dev cni0
iptables -t nat -A POSTROUTING -s {PODS} ! -d {PODS} ! -o cni0 -j MASQUERADE
"""
POD = """
ip netns add {name}
ip link add {name} master cni0 up type veth peer name eth0 address {mac} netns {name}
printf '%s\\n' 'address add {address}/24 dev eth0' 'link set eth0 up' 'route add default via {gateway}' |
    ip -n {name} -batch -
mkdir -p /var/lib/cni/results
echo '{result}' > /var/lib/cni/results/{name}
"""


class PodNetwork(ExitStack):
    """`pods` has each pod's namespace and address, by name.

    The first one also has forged addresses, and puts a VLAN tag on what it sends to the third.
    """

    def __init__(self, host, pods):
        super().__init__()
        self.host, self.pods = host, pods
        self.local = [name for name, (_, address) in pods.items() if address.startswith(HERE)]

    def start(self):
        self._start_api()
        self._beside("ip", "route", "add", f"{HERE}0/24", "via", ADDRESS)
        remote = [address for _, address in self.pods.values() if address.startswith(THERE)]
        for address in (OTHER_NODE, *remote):
            self._beside("ip", "address", "add", address, "dev", "uplink")
        lan_ports = json.dumps([["", "tcp", 80], ["", "tcp", 2049], ["", "udp", 8472]])
        self._background(sys.executable, PACKETS, "serve", lan_ports)
        self.host.run(f"printf %s {shlex.quote(PACKETS.read_text())} > /root/packets.py")
        self.make_pods()

    def make_pods(self):
        """On the host, where a boot ends them."""
        script = BRIDGE + "".join(map(self._pod_script, self.local))
        first, second, third = self.local[:3]
        ports = [[name, "tcp", port] for name in self.local for port in POD_PORTS]
        ports += [["", "tcp", 80], ["", "tcp", 2049], ["", "udp", 8472], [second, "udp", 5353]]
        self.host.run(f"""{script}
            ip -n {first} address add {FORGED} dev eth0
            ip -n {first} address add {AS_THE_NODE} dev eth0
            ip -n {first} link add link eth0 name tagged up type vlan id 0
            ip -n {first} route add {self.pods[third][1]} dev tagged
            ip -n {first} neighbour add {self.pods[third][1]} dev tagged lladdr {self._mac(third)}
            systemd-run python3 /root/packets.py serve '{json.dumps(ports)}'
            until grep -qi ':{8472:04x} ' /proc/net/udp; do sleep 1; done
        """)

    def _pod_script(self, name):
        address, mac = self.pods[name][1], self._mac(name)
        links = [{"name": "cni0"}, {"name": name}, {"name": "eth0", "mac": mac}]
        result = {"result": {"interfaces": links, "ips": [{"address": f"{address}/24", "interface": 2}]}}
        return POD.format(name=name, address=address, gateway=f"{HERE}1", mac=mac, result=json.dumps(result))

    def _mac(self, name):
        return f"02:00:00:00:01:{self.local.index(name):02}"

    def start_policy_controller(self, arguments):
        authority = (self.host.work_dir / "apiserver.crt").read_text()
        self.host.run(f"""
            mkdir -p {ACCOUNT}
            printf %s '{authority}' > {ACCOUNT}/ca.crt
            printf lab > {ACCOUNT}/token
            systemd-run --unit=netpol -E KUBERNETES_SERVICE_HOST={CLIENT_ADDRESS} \\
                -E KUBERNETES_SERVICE_PORT=6443 /bin/netpol {shlex.join(arguments)}
        """)
        eventually(lambda: "queue" in self.host.run("nft list ruleset"), "the controller's rules", 300)

    def register_pods(self):
        for name, (namespace, address) in self.pods.items():
            node = "vm-1" if name in self.local else "other"
            spec = {"nodeName": node, "containers": [{"name": "main", "image": "none"}]}
            self.apply("v1", "Pod", {"name": name, "namespace": namespace}, spec)
            status = json.dumps({"status": {"phase": "Running", "podIPs": [{"ip": address}]}})
            self.kubectl("patch", "pod", name, "-n", namespace, "--subresource=status", "--patch", status)

    def answered(self, cases):
        """Each case is a sender, a receiver, and a port. An end is a pod, `node`, or an address."""
        inside = [case for case in cases if case[0] in (*self.local, "node", FORGED, AS_THE_NODE)]
        outside = [case for case in cases if case not in inside]
        found = json.loads(self.host.run(f"python3 /root/packets.py send '{self._packets(inside)}'"))
        found += json.loads(self._beside(sys.executable, PACKETS, "send", self._packets(outside)))
        return dict(zip(inside + outside, found, strict=True))

    def _packets(self, cases):
        addresses = {name: address for name, (_, address) in self.pods.items()}
        namespaces = {name: name for name in self.local} | dict.fromkeys((FORGED, AS_THE_NODE), self.local[0])
        return json.dumps(
            [
                [
                    namespaces.get(sender, ""),
                    (addresses | {"node": ""}).get(sender, sender),
                    "udp" if port in UDP_PORTS else "tcp",
                    (addresses | {"node": ADDRESS}).get(receiver, receiver),
                    port,
                ]
                for sender, receiver, port in cases
            ]
        )

    def apply(self, version, kind, metadata, spec):
        manifest = {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}
        self.kubectl("apply", "--server-side", "--filename=-", input=json.dumps(manifest))

    def kubectl(self, *arguments, **options):
        kubectl = conda.programs("kubernetes-client", KUBERNETES) / "kubectl"
        folder = self.host.work_dir
        login = [f"--server=https://{CLIENT_ADDRESS}:6443", f"--certificate-authority={folder}/apiserver.crt"]
        login += ["--token=lab", "--kubeconfig=/dev/null", f"--cache-dir={folder}/cache"]
        return self._beside(kubectl, *login, *arguments, **options)

    def _start_api(self):
        folder = self.host.work_dir
        (folder / "tokens").write_text("lab,lab,lab,system:masters\n")
        self._beside("openssl", "genrsa", "-out", folder / "accounts.key")
        self._background(debian.programs() / "usr/bin/etcd", f"--data-dir={folder}/etcd")
        self._background(
            conda.programs("kubernetes-server", KUBERNETES) / "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            f"--advertise-address={CLIENT_ADDRESS}",
            f"--cert-dir={folder}",
            f"--token-auth-file={folder}/tokens",
            f"--service-account-key-file={folder}/accounts.key",
            f"--service-account-signing-key-file={folder}/accounts.key",
            "--service-account-issuer=lab",
            "--disable-admission-plugins=ServiceAccount",
        )
        eventually(lambda: self.kubectl("get", "--raw=/readyz", check=False) == "ok", "the API server")

    def _beside(self, *argv, check=True, **options):
        result = subprocess.run(self.host.client_command(argv), capture_output=True, text=True, **options)
        assert not (check and result.returncode), result.stderr
        return result.stdout

    def _background(self, *argv):
        log = self.enter_context((self.host.work_dir / "beside.log").open("a"))
        command = ["setpriv", "--pdeathsig=KILL", *self.host.client_command(argv)]
        process = subprocess.Popen(command, stdout=log, stderr=log)
        self.callback(process.wait)
        self.callback(process.kill)
