"""Hosts that have a driver of their own, and what is known before any package moves."""

import pytest

from components.agent.actions import inspection, vitals
from components.agent.core.errors import Refusal
from components.agent.core.record import KUBELET_CONF, load_record
from components.agent.core.runner import Runner
from components.agent.steps.nvidia import STEPS, facts, install
from components.agent.steps.updates import Updates
from components.agent.system import apt, pci
from components.agent.system.rehearsal import rehearsal

from ...fake_host import apply
from . import archives
from .apt_host import stanzas
from .archives import NEW_KERNEL, V580, package
from .machine import Machine, spec_of

HGX = {"device": "h100-sxm", "count": 8}
OLDER = "580.95.05"


def as_on_ubuntu(*drivers):
    """Its Fabric Manager needs the -server driver, which conflicts with the other flavour."""
    index = archives.ubuntu(*drivers)
    for fields in index:
        if fields["Package"] == "nvidia-fabricmanager-580":
            fields["Depends"] = "nvidia-kernel-common-580-server"
        if fields["Package"] == "nvidia-kernel-common-580-server":
            fields["Conflicts"] = "nvidia-kernel-common-580"
    return index


def desktop_flavour():
    version, common = f"{V580}-0ubuntu1", "nvidia-kernel-common-580"
    parts = ("libnvidia-compute-580", "nvidia-utils-580", "nvidia-kernel-open-dkms")
    return [package(common, version), *(package(name, version, [common]) for name in parts)]


def member(host, spec):
    host.up(spec)
    record = load_record(host)
    record.phase = "member"
    record.save(host)
    host.write(KUBELET_CONF, "")
    return host


def problems(host, spec):
    return Runner(host, spec, load_record(host), STEPS).problems()


def test_a_fabric_manager_that_would_remove_the_working_driver_is_refused_first(tmp_path):
    host = Machine(tmp_path, "hgx-h100", "ubuntu", distribution=as_on_ubuntu(V580))
    before = dict(host.with_driver(*desktop_flavour()).packages)

    with pytest.raises(Refusal, match=r"(?s)would remove .*nvidia-utils-580.*preinstalled.*Nothing was"):
        host.up(spec_of(**HGX))

    assert (host.packages, host.holds, host.running) == (before, set(), (V580, "open"))
    assert not host.exists("/etc/modprobe.d/gpucluster-nvidia-driver.conf")
    assert list(host.path("/var/tmp").iterdir()) == []


def test_nvidias_own_fabric_manager_is_taken_where_it_suits_the_driver(tmp_path):
    own = [package(name, f"{V580}-1") for name in ("nvidia-fabricmanager", "libnvidia-nscq")]
    host = Machine(tmp_path, "hgx-h100", "ubuntu", distribution=as_on_ubuntu(V580) + own)

    host.with_driver(*desktop_flavour()).up(spec_of(**HGX))

    assert {"nvidia-fabricmanager", "nvidia-utils-580"} <= host.holds and host.reboots == 0


def test_a_round_of_updates_leaves_a_driver_of_another_flavour(tmp_path):
    host = Machine(tmp_path, system="ubuntu", distribution=as_on_ubuntu(V580)).with_driver(*desktop_flavour())

    apply(Updates(host, spec_of() | {"updates": {"round": "june"}, "containerd": {}}))

    assert "nvidia-utils-580" in host.packages and "nvidia-utils-580-server" not in host.packages


def test_a_kernels_number_is_not_taken_for_a_branch(tmp_path):
    signatures = package("linux-signatures-nvidia-6.8.0-149-generic", "6.8.0-149.1")
    index = archives.ubuntu(V580)
    for fields in index:
        if fields["Package"] == f"linux-modules-nvidia-580-server-{NEW_KERNEL}":
            fields["Depends"] += f", {signatures['Package']}"
    host = Machine(tmp_path, system="ubuntu", distribution=[*index, signatures])

    host.up(spec_of(driver={"modules": "proprietary"}))

    assert host.running == (V580, "proprietary") and signatures["Package"] in host.packages


@pytest.mark.parametrize("pinned", [False, True])
def test_a_new_host_whose_patch_has_lost_its_fabric_manager_moves_unless_it_is_pinned(tmp_path, pinned):
    dropped = ("fabricmanager", "nscq", "580-server-generic", f"580-server-{NEW_KERNEL}", "dkms-580-server")
    image = [fields for fields in archives.ubuntu(OLDER) if not any(map(fields["Package"].count, dropped))]
    index = archives.ubuntu(V580)
    for fields in index:
        if fields["Package"] == "nvidia-headless-no-dkms-580-server-open":
            fields["Depends"] += f", nvidia-kernel-common-580-server (= {fields['Version']})"
    host = Machine(tmp_path, "hgx-h100", "ubuntu", distribution=index).with_driver(*image)

    if pinned:
        with pytest.raises(Refusal, match=rf"(?s)at {OLDER}.*Nothing was changed"):
            host.up(spec_of(**HGX, driver={"version": OLDER}))
    else:
        host.up(spec_of(**HGX))
        assert host.running[0] == V580 and host.version("nvidia-fabricmanager-580").startswith(V580)


@pytest.mark.parametrize("system", ["debian", "ubuntu"])
def test_pods_get_the_libraries_for_egl_and_vulkan(tmp_path, system):
    host = Machine(tmp_path, system=system)
    host.up(spec_of())

    wanted = {
        "debian": {"nvidia-vulkan-icd"},
        "ubuntu": {"libnvidia-gl-580-server", "libnvidia-extra-580-server"},
    }
    assert wanted[system] <= host.holds


@pytest.mark.parametrize("system", ["debian", "ubuntu"])
def test_a_version_that_does_not_exist_is_found_before_the_drain_and_a_real_one_changes_nothing(
    tmp_path, system
):
    host = member(Machine(tmp_path, system=system), spec_of())
    before = dict(host.packages), set(host.holds), host.read(install.PIN)

    [problem] = problems(host, spec_of(driver={"version": "580.159.30"}))

    assert "no NVIDIA driver 580.159.30" in problem
    assert problems(host, spec_of(driver={"branch": "595"})) == []
    assert (host.packages, host.holds, host.read(install.PIN)) == before


def test_a_switch_purges_nothing_but_the_old_driver(tmp_path):
    host = Machine(tmp_path)
    host.up(spec_of())
    host.put(package("site-trainer", "1.0", ["libcuda1"]))

    with pytest.raises(Refusal, match="also remove site-trainer"):
        install.remove_for_a_switch(host, "vgpuManager", list(facts.driver_packages(host))).apply()

    assert "site-trainer" in host.packages


def test_a_new_repository_is_no_leave_to_drain_for_old_drift(tmp_path):
    host = member(Machine(tmp_path, "hgx-h100"), spec_of(**HGX))
    host.put(package("nvidia-fabricmanager", f"{OLDER}-1"))
    spec = spec_of(**HGX)
    spec["nvidiaFabric"]["repositories"]["ubuntu-28.04"] = {"url": "https://example.com/", "keyUrl": "key"}

    host.up(spec)

    assert Runner(host, spec, load_record(host), STEPS).reasons_to_drain() == []


def break_card(host, how):
    first, second = (card for card in pci.devices(host) if card.is_nvidia_gpu)
    row, smi = f"{first.address.upper().zfill(16)}, Enabled, 30\n", host._smi
    answers = {
        "asks for a reset": (0, f"{row}{second.address.upper().zfill(16)}, Enabled, [GPU requires reset]\n"),
        "is not listed": (15, f"{row}Unable to determine the device handle for GPU1: Unknown Error\n"),
    }
    if how == "is unbound":
        host.remove(f"{second.folder}/driver")
    elif how == "fell off":
        host.write(f"{second.folder}/config", b"\xff\xff")
    host._smi = lambda arguments: answers.get(how) or smi(arguments)
    return second.address


@pytest.mark.parametrize("how", ["is unbound", "asks for a reset", "is not listed", "fell off"])
def test_a_faulty_card_is_named_by_check_and_missed_by_the_metric(tmp_path, monkeypatch, how):
    spec = spec_of() | {"metrics": {"gpu": {"device": "10de:26b9", "count": 2}}}
    spec["node"] |= {"use": "hami", "name": "n"}
    host = member(Machine(tmp_path), spec)
    assert list(inspection._dead_cards(host, spec, True)) == []
    address = break_card(host, how)

    [problem] = inspection._dead_cards(host, spec, True)

    assert problem.startswith(address)
    figures = vitals._gpus(host, spec, None, [])
    assert (next(figures), next(figures)) == (("gpus_expected", 2), ("gpus_present", 1))
    with pytest.raises(Refusal, match=address):
        Runner(host, spec, load_record(host), STEPS).verify()


def test_a_graphics_library_without_an_exact_dependency_follows_the_driver(tmp_path):
    host = Machine(tmp_path, system="ubuntu")
    host.up(spec_of())
    host.put(package("libnvidia-extra-580-server", f"{OLDER}-0ubuntu1"))

    host.up(spec_of())

    assert host.version("libnvidia-extra-580-server").startswith(V580)


def test_a_rehearsal_keeps_the_packages_of_a_second_architecture(tmp_path):
    def both(version, **more):
        fields = {"Package": "libc6", "Version": version, "Multi-Arch": "same", **more}
        return [fields | {"Architecture": name} for name in ("amd64", "i386")]

    host = Machine(
        tmp_path, distribution=[*both("2"), package("new", "1", ["libc6 (>= 2)"]), package("next", "1")]
    )
    host.write("/test/apt.conf", host.read("/test/apt.conf") + 'APT::Architectures:: "i386";')
    present = [*both("1"), package("dpkg", "1"), package("theirs", "1", ["libc6"]) | {"Architecture": "i386"}]
    text = stanzas(present, lambda _: {"Status": "install ok installed", "Architecture": "amd64"})
    host.write("/var/lib/dpkg/status", text)

    with rehearsal(host) as stand_in:
        for name in ("new", "next"):
            apt.install(stand_in, [name])
        assert {"theirs", "new", "next"} <= set(apt.installed(stand_in))
