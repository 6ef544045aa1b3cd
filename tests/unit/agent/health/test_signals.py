import os
import random
import shutil

import pytest

from components.agent.core.host import TIMED_OUT, Host
from components.agent.health import cards, detection
from components.agent.health.background import in_the_background
from components.agent.health.kernel_log import sighting_in
from components.agent.health.signals import SIGNALS, signal_named

from .rig import CARD, OTHER, PORT, SWITCH

FOLDER = f"/sys/bus/pci/devices/{CARD}"
# NVIDIA's catalog, by immediate action.
HARMLESS = "8 11 13 25 31 32 39-41 60 68-72 75-77 80 82-86 88 89 94 96-105 126-135 139 45 151 37 38 43 44 63 66 67 92 93 106 107 121 137 141 152 153 157 160 161"  # noqa: E501
FATAL = "46 62 64 95 109 110 119 120 136 140 143 155 156 158 79 48 74 144-150 54 78 142"
XID = "NVRM: Xid (PCI:0000:21:00):"
SXID = f"nvidia-nvswitch3: SXid (PCI:{SWITCH}):"
LINES = [
    # A real H100 wrote this line for a program that used a bad pointer.
    (f"{XID} 31, pid=694, name=python3, channel 0x0000000a, intr 00000000. MMU Fault: ENGINE", "xid-31"),
    (f"{XID} 79, pid='<unknown>', name=<unknown>, GPU has fallen off the bus.", "xid-79"),
    (f"{XID} 154, GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)", "xid-154"),
    (f"{XID} 154, GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)", "xid-154"),
    (f"{XID} 154, GPU recovery action changed from 0x0 (None) to 0x4 (Drain and Reset)", "xid-154"),
    (f"{XID} 154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)", None),
    (f"{XID} 149, NETIR_INT  Fatal   XC0 i0 Link -1", "xid-149"),
    (f"{XID} 145, RLW_SRC_TRACK Nonfatal XC0 i0 Link 02", "nvlink-notice"),
    ("NVRM: Xid (PCI:0000:21:00 GPU-I:05 GPU-CI:00): 94, pid=7194, Contained: SM (0x1).", "xid-94"),
    (f"NVRM: GPU {CARD}: GPU has fallen off the bus.", "lost"),
    (
        rf"NVRM: The NVIDIA GPU {CARD}\x0aNVRM: (PCI ID: 10de:2330) installed in this system has\x0a"
        "NVRM: fallen off the bus and is not responding to commands.",
        "lost",
    ),
    (f"{SXID} 12028, Non-fatal, Link 32 egress non-posted PRIV error (First)", "switch-notice"),
    (f"{SXID} 12028, Severity 0 Engine instance 32 Sub-engine instance 00", None),
    (f"{SXID} 20034, Fatal, Link 12 LTSSM Fault Up", "switch-failed"),
    *(
        (f"{SXID} {n}, Non-fatal, Link 1", "switch-failed")
        for n in (10003, 12020, 22003, 22011, 23001, 23017)
    ),
    (f"vfio-pci {CARD}: PCIe Bus Error: severity=Uncorrectable (Fatal), type=Inaccessible", "pcie-failed"),
    (
        f"nvidia {CARD}: AER: PCIe Bus Error: severity=Uncorrected (Fatal), type=Data Link Layer",
        "pcie-failed",
    ),
    (f"nvidia {CARD}: PCIe Bus Error: severity=Correctable, type=Physical Layer", None),
    ("NVRM: gpuClearFbhubPoisonIntrForBug2924523_GA100: FBHUB Interrupt detected. Clearing it.", None),
    # A team names its processes and its containers' links.
    (f"{XID} 13, pid=1, name=x): 79, fallen off the bus", "xid-13"),
    (f"audit: comm={XID} 79, pid=1", None),
]
VALUES = [
    ({"temperature.gpu": "[GPU requires reset]"}, "needs-reset", "fatal"),
    ({"temperature.gpu": "[Unknown Error]"}, "smi-failed", "fatal"),
    ({"gpu_recovery_action": "Reset"}, "needs-reset", "fatal"),
    ({"gpu_recovery_action": "Drain and Reset"}, "needs-reset", "fatal"),
    ({"ecc.errors.uncorrected.volatile.total": "2"}, "ecc", "fatal"),
    ({"remapped_rows.failure": "Yes"}, "remap-failed", "fatal"),
    ({"remapped_rows.pending": "Yes"}, "remap-pending", "degraded"),
    ({"clocks_throttle_reasons.hw_slowdown": "Active"}, "slowdown", "degraded"),
    ({"pcie.link.width.current": "8"}, "narrow-link", "degraded"),
    ({"fabric.state": "In Progress"}, "fabric", "fatal"),
    ({"fabric.state": "Completed", "fabric.status": "Insufficient Resources"}, "fabric", "fatal"),
]
COUNTERS = [
    ("counters/link_downed", 0, "port-failing"),
    ("counters/excessive_buffer_overrun_errors", 0, "port-failing"),
    ("counters/local_link_integrity_errors", 0, "port-failing"),
    ("hw_counters/rnr_nak_retry_err", 0, "port-failing"),
    ("counters/symbol_error", 120, "port-failing"),
    ("counters/link_error_recovery", 5, "port-noisy"),
    ("counters/port_rcv_errors", 600, "port-noisy"),
    ("counters/port_xmit_discards", 6000, "port-noisy"),
]


def numbers(text):
    ranges = (word.partition("-")[::2] for word in text.split())
    return [n for first, last in ranges for n in range(int(first), int(last or first) + 1)]


def test_each_xid_of_the_catalog_has_its_verdict():
    verdicts = {n: signal_named(sighting_in(f"{XID} {n}, pid=1").signal).verdict for n in range(1, 200)}

    assert {n for n in verdicts if verdicts[n] == "harmless"} == set(numbers(HARMLESS))
    assert {n for n in verdicts if verdicts[n] == "fatal"} == {*numbers(FATAL), 154}


@pytest.mark.parametrize(("line", "signal"), LINES)
def test_a_kernel_message_gives_its_signal_and_its_device(rig, line, signal):
    rig.log(line)
    rig.wait(1)

    device = SWITCH if "SXid" in line else CARD
    assert rig.ledger.counts == ({f"{signal} {device}": 1} if signal else {})
    assert rig.standing[1] == bool(signal and signal_named(signal).verdict == "fatal")


def test_a_harmless_xid_does_not_hide_the_fatal_one_before_it(rig):
    rig.xid(62)
    rig.xid(45)
    rig.wait(1)

    assert rig.faults == {("xid-62", CARD, "fatal")}


def test_no_message_is_lost_or_counted_twice_across_restarts(rig):
    chance, sent = random.Random(1), 0
    for _ in range(40):
        for _ in range(number := chance.randrange(4)):
            rig.log("eth0: link is up")
            rig.xid(13)
        sent += number
        chance.choice([rig.restart, lambda: rig.wait(1)])()
    rig.wait(1)

    assert rig.ledger.counts == {f"xid-13 {CARD}": sent}


def test_what_the_log_held_before_the_first_start_is_no_fault_but_a_new_boots_log_is_read_whole(new_rig):
    rig = new_rig()
    rig.xid(79)
    rig.wait(2)
    assert not rig.faults

    rig.reboot()
    rig.xid(119)
    rig.wait(1)
    assert rig.faults == {("xid-119", CARD, "fatal")}


def test_noise_a_flood_and_unknown_xids_do_no_harm_and_hide_no_fault(rig):
    chance = random.Random(2)
    with rig.host.path("/dev/kmsg").open("ab") as file:
        file.write(chance.randbytes(100_000) + b"\n SUBSYSTEM=pci\n")
    for line, _ in LINES[:1] * 300:
        cut = chance.randrange(len(XID))
        rig.log(line[:cut] + chance.choice(["", "?", "(" * 999]))
    rig.log(*[f"{XID} 13, pid=1"] * 20_000, *(f"{XID} {n}, pid=1" for n in (0, *range(1000, 2000))))
    rig.wait(3)
    assert rig.standing == ("Healthy", False) and len(rig.ledger.as_text()) < 60_000

    rig.xid(79, OTHER)
    rig.wait(1)
    assert rig.standing == ("Quarantined", True)


def test_an_xid_of_a_card_that_is_not_the_pools_is_ignored(rig):
    rig.xid(79, "0000:03:00.0")
    rig.wait(2)

    assert not rig.faults


@pytest.mark.parametrize(("values", "signal", "verdict"), VALUES)
def test_a_value_of_nvidia_smi_gives_its_signal(rig, values, signal, verdict):
    rig.host.values[CARD] = values
    rig.wait(100, each=2)

    assert rig.faults == {(signal, CARD, verdict)}
    assert rig.standing[1] == (verdict == "fatal")


@pytest.mark.parametrize(
    "values",
    [
        dict.fromkeys(cards.FIELDS[5:], "[N/A]"),
        {"pcie.link.width.current": "1", "pstate": "P8"},
        {"fabric.state": "Completed", "fabric.status": "Success"},
    ],
)
def test_what_a_healthy_card_may_show_is_no_fault(rig, values):
    rig.host.values[CARD] = values
    rig.wait(100, each=2)

    assert not rig.faults


def test_the_error_that_an_xid_94_contained_does_not_count_as_an_ecc_fault(rig):
    rig.xid(94)
    rig.host.values[CARD] = {"ecc.errors.uncorrected.volatile.total": "1"}
    rig.wait(100, each=2)

    assert not rig.faults


def test_a_slowdown_of_a_moment_is_not_reported_and_a_long_one_ends(rig):
    slow = {CARD: {"clocks_throttle_reasons.hw_slowdown": "Active"}}
    for values, seconds, is_reported in (
        (slow, 70, False),
        ({}, 70, False),
        (slow, 120, True),
        ({}, 700, False),
    ):
        rig.host.values = values
        rig.wait(seconds, each=5)
        assert bool(rig.faults) == is_reported


def test_an_older_driver_is_asked_only_for_the_fields_that_it_has(rig):
    rig.host.unknown = {"gpu_recovery_action", "remapped_rows.pending", "remapped_rows.failure"}
    rig.host.values[CARD] = {"remapped_rows.failure": "1"}
    rig.wait(70, each=2)

    assert rig.faults == {("remap-failed", CARD, "fatal")}


def test_nvlinks_that_are_down_are_fatal_except_under_mig(rig):
    rig.host.links = {CARD: 16, OTHER: 0}
    rig.host.values[OTHER] = {"mig.mode.current": "Enabled"}
    rig.wait(70, each=2)

    assert rig.faults == {("nvlink-down", CARD, "fatal")}


def test_fabric_manager_must_run(rig):
    rig.host.answer("systemctl is-active --quiet nvidia-fabricmanager", status=3)
    rig.wait(70, each=2)

    assert rig.faults == {("fabric", "", "fatal")}


def test_a_card_that_nvidia_smi_cannot_read_is_named_with_the_serial_number_that_it_had(rig):
    rig.host.cards.remove(OTHER)
    rig.wait(70, each=2)

    assert rig.faults == {("smi-failed", OTHER, "fatal")}
    assert {device["device"]: device["serial"] for device in rig.health["devices"]}[OTHER] == "1651"


def test_a_library_of_another_version_is_reported_and_is_no_fault_of_a_card(rig):
    rig.host.smi_fails = (18, "Failed to initialize NVML: Driver/library version mismatch\n")
    rig.wait(120, each=2)

    assert rig.faults == {("smi-unusable", "", "degraded")}


def test_a_hung_nvidia_smi_is_fatal_and_is_not_run_again(rig):
    rig.host.smi_fails = (TIMED_OUT, "")
    rig.wait(70, each=2)
    rig.host.commands.clear()
    rig.wait(200, each=10)

    assert rig.faults == {("smi-hung", "", "fatal")} and "nvidia-smi" not in str(rig.host.commands)


def test_the_watcher_goes_on_while_nvidia_smi_hangs(rig, monkeypatch):
    reading, writing = os.pipe()
    monkeypatch.setattr(detection, "in_the_background", in_the_background)
    rig.host.answer("nvidia-smi", effect=lambda _: os.read(reading, 1))
    rig.wait(70, each=2)

    rig.xid(79)
    rig.wait(1)

    assert rig.standing == ("Quarantined", True)
    os.close(writing)


def test_a_program_that_cannot_be_killed_does_not_hang_its_caller(monkeypatch):
    started = []
    monkeypatch.setattr("subprocess.Popen.kill", lambda process: started.append(process))

    result = Host().attempt("sleep", "600", timeout=0.05)

    assert result.returncode == TIMED_OUT and started[0].poll() is None
    started[0].terminate()


@pytest.mark.parametrize("for_vms", [False, True])
@pytest.mark.parametrize(
    ("damage", "signal"),
    [
        (lambda host: host.write(f"{FOLDER}/config", b"\xff" * 64), "off-bus"),
        (lambda host: host.remove(FOLDER), "off-bus"),
        (lambda host: host.remove(f"{FOLDER}/driver"), "left-driver"),
    ],
)
def test_a_card_that_leaves_the_bus_or_its_driver_is_fatal(new_rig, for_vms, damage, signal):
    rig = new_rig(for_vms=for_vms)
    rig.wait(3)
    damage(rig.host)
    rig.wait(9)
    # A VM that starts resets its card, which then does not answer for a while.
    assert rig.faults == (set() if for_vms else {(signal, CARD, "fatal")})

    rig.wait(30)
    assert rig.faults == {(signal, CARD, "fatal")}


def test_a_vm_node_sees_a_narrow_link_but_not_that_of_a_narrow_slot(new_rig):
    rig = new_rig(for_vms=True)
    for name, value in {"current_link_width": "8", "max_link_width": "16", "power_state": "D0"}.items():
        rig.host.write(f"{FOLDER}/{name}", f"{value}\n")
    for slot, faults in (("8", set()), ("16", {("narrow-link", CARD, "degraded")})):
        rig.host.write(f"{FOLDER}/../max_link_width", slot)
        rig.wait(40, each=2)
        assert rig.faults == faults
    assert "nvidia-smi" not in str(rig.host.commands)


def test_a_driver_that_is_starting_is_no_fault_until_it_has_had_its_time(rig):
    rig.reboot()
    rig.host.values[CARD] = {"fabric.state": "In Progress"}
    rig.host.remove(f"/sys/bus/pci/devices/{OTHER}/driver")
    rig.host.write(f"{PORT}/state", "2: INIT\n")
    rig.wait(590, each=10)
    assert not rig.faults

    rig.wait(40, each=2)
    assert {signal for signal, _, _ in rig.faults} == {"fabric", "left-driver", "port-down"}


def test_a_driver_that_is_unloaded_is_reported_and_quarantines_nothing(rig):
    rig.host.remove("/proc/driver/nvidia/version")
    for card in rig.host.cards:
        rig.host.remove(f"/sys/bus/pci/devices/{card}/driver")
    rig.wait(700, each=10)

    assert rig.faults == {("no-driver", "", "degraded")}


def test_our_own_maintenance_is_no_fault_and_a_drain_is_still_watched(rig):
    for stage, faults in (("changing", set()), ("draining", {("xid-119", CARD, "fatal")})):
        rig.record.outage = {"stage": stage}
        rig.record.save(rig.host)
        rig.host.smi_fails = (9, "NVIDIA-SMI has failed") if stage == "changing" else None
        rig.xid(119)
        rig.wait(80, each=4)
        assert rig.faults == faults


def test_a_port_that_goes_down_or_away_is_fatal_and_one_that_was_never_cabled_is_not(new_rig):
    rig = new_rig()
    rig.host.write(f"{PORT.replace('22:', '32:').replace('_0', '_1')}/state", "1: DOWN\n")
    rig.wait(700, each=20)
    assert not rig.faults

    rig.host.write(f"{PORT}/state", "1: DOWN\n")
    shutil.rmtree(rig.host.path("/sys/bus/pci/devices/0000:42:00.0/infiniband"))
    rig.wait(12)
    assert rig.faults == {("port-down", "mlx5_0/1", "fatal"), ("port-gone", "mlx5_2/1", "fatal")}


@pytest.mark.parametrize("kind", ["bonded", "virtual", "the node's own"])
def test_a_port_that_carries_no_jobs_is_left_out(new_rig, kind):
    rig, adapter = new_rig(), PORT.partition("/infiniband")[0]
    rig.host.link(f"{adapter}/{'physfn' if kind == 'virtual' else 'unused'}", "../0000:32:00.0")
    if kind == "bonded":
        rig.host.write(f"{adapter}/net/ibs0/master", "")
    if kind == "the node's own":
        rig.host.answer("ip -json -4 address", '[{"ifname": "ibs0", "addr_info": [{"local": "192.0.2.5"}]}]')
    rig.wait(3)

    assert rig.ledger.ports == [f"mlx5_{n}/1" for n in range(1, 8)]


@pytest.mark.parametrize(("name", "most", "signal"), COUNTERS)
def test_a_counter_may_grow_to_its_limit_and_no_further(new_rig, name, most, signal):
    rig = new_rig()
    for total in (7000, 7000 + most):  # What it counted before the watcher came does not matter.
        rig.host.write(f"{PORT}/{name}", f"{total}\n")
        rig.wait(22, each=2)
    assert not rig.faults

    rig.host.write(f"{PORT}/{name}", f"{7001 + most}\n")
    rig.wait(22, each=2)
    assert rig.faults == {(signal, "mlx5_0/1", SIGNALS[signal].verdict)}


def test_symbol_errors_that_come_slowly_and_a_reset_counter_are_no_fault(rig):
    for total in (100, 200, 300, 0):
        rig.host.write(f"{PORT}/counters/symbol_error", f"{total}\n")
        rig.wait(3700, each=925)

    assert not rig.faults


def test_an_error_that_was_contained_before_the_watcher_came_is_no_fault(new_rig):
    rig = new_rig()
    rig.xid(94)
    rig.host.values[CARD] = {"ecc.errors.uncorrected.volatile.total": "1"}
    rig.wait(10)

    assert not rig.faults
