import pytest

from components.agent import inspection

from .fake_host import FakeHost


@pytest.mark.parametrize(
    ("config", "status", "words"),
    [(b"\xde\x10", 0, ""), (b"\xff\xff", 0, "fell off the bus"), (b"\xde\x10", 15, "nvidia-smi fails")],
)
def test_a_dead_card_is_a_problem(tmp_path, config, status, words):
    card = {"vendor": "0x10de", "device": "0x26b9", "class": "0x030200", "config": config}
    host = FakeHost(
        tmp_path, {f"/sys/bus/pci/devices/0000:01:00.0/{name}": text for name, text in card.items()}
    )
    host.write("/proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX Open Kernel Module 580.126.20\n")
    host.add_program("nvidia-smi")
    host.answer("nvidia-smi", status=status)

    found = " ".join(inspection._dead_cards(host, {"node": {"use": "hami"}}))

    assert words in found and bool(found) == bool(words)
