"""The lab by itself: its hosts behave like servers, leave the machine alone, and reach nothing outside."""

import json
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lab.errors import LabError
from lab.site import HostSpec, Lab, cgroups, machine, network, why_no_lab

pytestmark = pytest.mark.skipif(why_no_lab() is not None, reason=str(why_no_lab()))

CHECKOUT = Path(__file__).parents[2]
PRIVATE_SYSCTLS = [
    "vm/overcommit_memory",
    "kernel/panic",
    "fs/inotify/max_user_watches",
    "net/ipv4/ip_default_ttl",
]
BOOT_ID = "cat /proc/sys/kernel/random/boot_id"


def machine_state():
    names = [
        *PRIVATE_SYSCTLS,
        "vm/panic_on_oom",
        "kernel/panic_on_oops",
        "net/ipv4/ip_forward",
        "kernel/hostname",
    ]
    return {
        "sysctls": {name: Path("/proc/sys", name).read_text() for name in names},
        "swap": [line.split()[0] for line in Path("/proc/swaps").read_text().splitlines()],
        "links": sorted(path.name for path in Path("/sys/class/net").iterdir()),
        "routes": Path("/proc/net/route").read_text(),
    }


def leftovers():
    mounts = [line for line in Path("/proc/self/mounts").read_text().splitlines() if "gpucluster-lab" in line]
    paths = [machine.WORK_DIR, *cgroups.lab_groups(), *network.NAMESPACES.glob(f"{network.PREFIX}*")]
    return mounts + [path for path in paths if path.exists()]


def client(lab, *argv):
    return subprocess.run(lab.client_command(argv), capture_output=True, text=True, stdin=subprocess.DEVNULL)


def ssh(lab, host, command):
    known = lab.work_dir / "known_hosts"
    known.write_text("".join(f"{h.ssh_address} {h.host_key}\n" for h in (lab.bastion, host)))
    plain = ["ssh", "-F", "/dev/null", "-i", str(lab.private_key), "-l", lab.ssh_user, "-oIdentityAgent=none"]
    plain += ["-oBatchMode=yes", "-oStrictHostKeyChecking=yes", f"-oUserKnownHostsFile={known}"]
    jump = shlex.join([*plain, "-W", "%h:%p", lab.bastion.ssh_address])
    return client(lab, *plain, f"-oProxyCommand={jump}", host.ssh_address, command)


def eventually(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.5)
    return result


class TestHosts:
    @pytest.fixture(scope="class")
    @staticmethod
    def lab():
        with Lab([HostSpec("one"), HostSpec("two")], bastion=True) as running:
            yield running

    def test_hosts_are_bare_and_alike(self, lab):
        for host in lab.hosts.values():
            assert host.run("hostname").stdout == "debian\n"
            assert host.run("command -v containerd runc kubeadm kubelet", check=False).stdout == ""
            assert host.run("systemctl --failed --no-legend").stdout == ""

    def test_a_command_arrives_as_typed(self, lab):
        result = lab.hosts["one"].run("x=1; echo '%n $x' ${x}; cat; exit 7", check=False, input="in")
        assert (result.returncode, result.stdout) == (7, "%n $x 1\nin")

    def test_the_client_reaches_hosts_only_through_the_bastion(self, lab):
        host = lab.hosts["one"]
        assert host.address != host.ssh_address
        assert ssh(lab, host, "id -un; sudo -n id -un").stdout.split() == [lab.ssh_user, "root"]
        for address in (host.address, host.ssh_address):
            assert "unreachable" in client(lab, "ip", "route", "get", address).stderr
        lab.hosts["two"].run(f"ping -c1 {host.address} && ping -c1 {host.ssh_address}")

    def test_there_is_no_way_out(self, lab):
        # Every path ends at the site, so it is enough that it has no other link and no other route.
        def site(*words):
            return json.loads(subprocess.check_output(["ip", "-n", network.SITE, "-j", *words]))

        assert {route["dst"] for route in site("route")} == {
            f"{net}.0/24" for net in network.SUBNETS.values()
        }
        links = {link["ifname"]: link for link in site("-d", "link")}
        peers = {entry["id"]: entry.get("name", "") for entry in site("netns", "list") if "id" in entry}
        cables = [link for link in links.values() if "link_netnsid" in link]
        assert len(cables) == 8
        assert all(peers[cable["link_netnsid"]].startswith(network.PREFIX) for cable in cables)
        assert {name for name, link in links.items() if "UP" in link["flags"] and link not in cables} == {
            "lo",
            *network.SUBNETS,
        }
        office = lab.hosts["one"].run(f"ping -c1 -W5 {lab.bastion.ssh_address}", check=False)
        assert "Unreachable" in office.stdout
        assert lab.hosts["one"].run("getent hosts outside.example", check=False).returncode == 2

    def test_kernel_changes_stay_in_one_host(self, lab):
        one, two = lab.hosts.values()
        look = "cat /proc/swaps; lsmod; ls /sys/module; cd /proc/sys; cat " + " ".join(PRIVATE_SYSCTLS)
        before = machine_state(), two.run(look).stdout
        assert "/swap.img" in one.run("cat /proc/swaps").stdout
        one.run("apt-get update && apt-get install -y kmod && swapoff -a && /sbin/modprobe vxlan")
        for name in PRIVATE_SYSCTLS:
            # Look before writing: were the setting shared, the test itself would change the machine.
            if not name.startswith("net/"):
                assert one.run(f"stat -fc %T /proc/sys/{name}").stdout == "tmpfs\n"
            assert one.run(f"sysctl -qw {name}=77; cat /proc/sys/{name}").stdout == "77\n"
        assert one.run("swapon --show; test -d /sys/module/vxlan").stdout == ""
        assert (machine_state(), two.run(look).stdout) == before

    def test_the_rest_of_the_kernel_is_out_of_reach(self, lab):
        host = lab.hosts["one"]
        assert host.run("test -w /proc/sys/vm/dirty_ratio || test -w /sys/bus", check=False).returncode == 1
        bounds = host.run("setpriv --dump | grep bounding").stdout
        assert "sys_admin" in bounds
        assert not {"sys_module", "sys_time", "sys_rawio"} & set(bounds.split()[-1].split(","))

    def test_modules_run_their_hooks_and_unknown_ones_fail(self, lab):
        host = lab.hosts["one"]
        hook = "/usr/lib/lab/modprobe.d/made-up"
        host.run(f"install -D /dev/stdin {hook}", input='#!/bin/sh\necho "$1" >> /run/calls\n')
        host.run("modprobe made-up && modprobe made_up && test -d /sys/module/made_up && modprobe -r made-up")
        assert host.run("cat /run/calls; test ! -e /sys/module/made_up").stdout == "load\nunload\n"
        assert "Module absent not found" in host.run("modprobe absent", check=False).stderr

    def test_a_reboot_keeps_only_what_is_on_disk(self, lab):
        host = lab.hosts["two"]
        before = host.run(BOOT_ID).stdout
        host.run(
            "swapoff -a; modprobe vxlan; sysctl net.ipv4.ip_forward=1; echo tun > /etc/modules-load.d/a.conf"
        )
        # The private copy is a plain file, where a shorter value would leave the old one's tail.
        host.run("echo fs.inotify.max_user_watches=87654321 > /etc/sysctl.d/a.conf")
        ssh(lab, host, "sudo systemctl reboot")
        eventually(lambda: ssh(lab, host, BOOT_ID).stdout not in ("", before))
        state = "ls /sys/module; sysctl -n net.ipv4.ip_forward fs.inotify.max_user_watches; swapon | wc -l"
        assert ssh(lab, host, f"sudo sh -c '{state}'").stdout.split() == ["tun", "0", "87654321", "2"]
        host.run("sed -i /swap.img/d /etc/fstab")
        host.reboot()
        assert host.run("swapon --show").stdout == ""

    def test_power_and_reinstall(self, lab):
        host = lab.add(HostSpec("three"))
        host.run("touch /etc/kept")
        host.kill()
        with pytest.raises(LabError, match="three is not running"):
            host.run("true")
        host.start()
        assert ssh(lab, host, "test -e /etc/kept").returncode == 0
        old_key = host.host_key
        host.reinstall()
        assert host.host_key != old_key
        assert ssh(lab, host, "test ! -e /etc/kept").returncode == 0


def test_what_a_crashed_lab_left_is_cleared():
    crash = (
        "import os; from lab.site import *\n"
        "host = Lab([HostSpec('one')]).__enter__().hosts['one']\n"
        "print(host._container.init_process(), flush=True); os._exit(1)"
    )
    crashed = subprocess.run([sys.executable, "-c", crash], cwd=CHECKOUT, stdout=subprocess.PIPE, text=True)
    init = Path("/proc", str(int(crashed.stdout)))
    with Lab([]):
        eventually(lambda: not init.exists())
    with machine.exclusive():
        assert leftovers() == []


def install_kubernetes(host, settings):
    url = settings["site"]["apt"]["kubernetes"]["url"].format(minor="1.34")
    host.run(
        f"""set -e
        curl -fsS {url}Release.key > /etc/apt/keyrings/kubernetes.asc
        echo 'deb [signed-by=/etc/apt/keyrings/kubernetes.asc] {url} /' >> /etc/apt/sources.list
        apt-get update --error-on=any
        apt-get install -y containerd kubeadm='1.34.3-*' kubelet kubectl cri-tools
        swapoff -a; modprobe br_netfilter; sysctl net.ipv4.ip_forward=1
        iptables -t nat -A POSTROUTING -s 10.244.0.0/16 ! -d 10.244.0.0/16 -j MASQUERADE"""
    )
    assert f" {host.spec.containerd}." in host.run("containerd --version").stdout
    # containerd 2 still reads this version of the file.
    config = """version = 2
        [plugins."io.containerd.grpc.v1.cri"]
        restrict_oom_score_adj = true
        cni.bin_dir = "/opt/cni/bin"
        registry.config_path = "/etc/containerd/certs.d"
        containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
        containerd.runtimes.runc.options.SystemdCgroup = true"""
    number = host.address.rpartition(".")[2]
    ipam = {"type": "host-local", "subnet": f"10.244.{number}.0/24"}
    plugins = [{"type": "bridge", "isDefaultGateway": True, "ipam": ipam}]
    files = {
        "/etc/containerd/config.toml": config,
        "/etc/cni/net.d/lab.conflist": json.dumps({"cniVersion": "1.0.0", "name": "lab", "plugins": plugins}),
    }
    for registry, entry in settings["site"]["registries"].items():
        files[f"/etc/containerd/certs.d/{registry}/hosts.toml"] = f'[host."{entry["mirror"]}"]\n'
    for path, text in files.items():
        host.run(f"install -Dm644 /dev/stdin {path}", input=text)
    host.run("systemctl restart containerd")


def test_plain_kubeadm_gives_a_working_cluster_and_leaves_the_machine_alone():
    before = machine_state()
    with Lab([HostSpec("cp"), HostSpec("worker")]) as lab:
        cp, worker = lab.hosts.values()
        settings = lab.stack_settings()
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda host: install_kubernetes(host, settings), (cp, worker)))
        for host, other in ((cp, worker), (worker, cp)):
            host.run(f"ip route add 10.244.{other.address.rpartition('.')[2]}.0/24 via {other.address}")

        patches = settings["kubernetes"]["patches"]
        kubeadm = {"apiVersion": "kubeadm.k8s.io/v1beta4"}
        registration = {"name": "cp", **patches["nodeRegistration"]}
        cluster = {"kubernetesVersion": settings["kubernetes"]["version"], **patches["cluster"]}
        documents = [
            {**kubeadm, "kind": "InitConfiguration", "nodeRegistration": registration},
            {**kubeadm, "kind": "ClusterConfiguration", **cluster},
            {
                "apiVersion": "kubelet.config.k8s.io/v1beta1",
                "kind": "KubeletConfiguration",
                **patches["kubelet"],
            },
            {
                "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
                "kind": "KubeProxyConfiguration",
                **patches["kubeProxy"],
            },
        ]
        cp.run(
            "cat > init.yaml && kubeadm init --config init.yaml",
            input="\n---\n".join(map(json.dumps, documents)),
        )
        admin = lab.work_dir / "kubeconfig"
        admin.write_text(cp.run("cat /etc/kubernetes/admin.conf").stdout)

        def kubectl(*words):
            result = client(lab, lab.kubectl, f"--kubeconfig={admin}", f"--cache-dir={lab.work_dir}", *words)
            assert result.returncode == 0, result.stderr
            return result.stdout

        join = cp.run("kubeadm token create --print-join-command").stdout.strip()
        worker.run(f"{join} --node-name worker --ignore-preflight-errors SystemVerification")
        for name, node, command in (
            ("web", "cp", "echo hello > index.html; httpd -f"),
            ("ask", "worker", "sleep 999"),
        ):
            place = json.dumps({"spec": {"nodeName": node}})
            expose = ["--port=80", "--expose"] if name == "web" else []
            kubectl(
                "run",
                name,
                "--image=busybox:1.37.0",
                f"--overrides={place}",
                *expose,
                "--",
                "sh",
                "-c",
                command,
            )
        kubectl("wait", "--for=condition=Ready", "pods", "--all", "--all-namespaces", "--timeout=180s")
        eventually(
            lambda: kubectl("exec", "ask", "--", "sh", "-c", "wget -T3 -qO- http://web || true") == "hello\n"
        )
        assert machine_state() == before
