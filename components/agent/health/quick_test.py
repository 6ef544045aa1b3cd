"""The test that a node passes before it takes work. It needs no image and no cluster, and takes seconds."""

import inspect
from collections.abc import Iterator

from ..contract.host_spec import HostSpec
from ..core.host import Host
from ..steps.nvidia import facts, smi
from . import bus, cards, cuda_probe, ports
from .ledger import Ledger, load_ledger
from .signals import Sighting, signal_named

# After a boot, the subnet manager and Fabric Manager take a while to bring links up.
_PATIENCE = 120


def failures(host: Host, spec: HostSpec, patience: float = _PATIENCE, is_idle: bool = True) -> list[Sighting]:
    """What a person has accepted does not count. CUDA would take a job's memory, so it needs an idle node."""
    ledger, reader = load_ledger(host), cards.Reader(host)
    accepted = {fault.key for fault in ledger.faults if fault.accepted}
    found: list[Sighting] = []

    def is_decided() -> bool:
        found[:] = (
            sighting
            for sighting in _look(host, spec, ledger, reader)
            if _fails(sighting, spec) and sighting.key not in accepted
        )
        return not found or not all(signal_named(sighting.signal).normal_at_start for sighting in found)

    host.wait_for(is_decided, patience, pause=3)
    faulty = {fault.device for fault in ledger.faults if fault.accepted}
    if found or not is_idle:
        return found
    return [sighting for sighting in _compute(host, spec) if sighting.device not in faulty]


def _fails(sighting: Sighting, spec: HostSpec) -> bool:
    """The operator's driver comes only once the node has joined."""
    lacks_its_driver = sighting.signal == "no-driver" and "nvidiaDevices" in spec
    return lacks_its_driver or signal_named(sighting.signal).verdict == "fatal"


def _look(host: Host, spec: HostSpec, ledger: Ledger, reader: cards.Reader) -> Iterator[Sighting]:
    yield from bus.look(host, spec, ledger)
    if reading := reader.read(spec):
        yield from cards.judge(reading, spec, ledger)
    if "rdma" in spec:
        yield from ports.look(host, ports.find(host, spec["node"]["address"]), ledger)


def _compute(host: Host, spec: HostSpec) -> Iterator[Sighting]:
    """Only a driver on the host itself has its CUDA library there."""
    if "nvidiaDevices" not in spec or not facts.loaded(host):
        return
    result = host.attempt("python3", "-I", "-", stdin=inspect.getsource(cuda_probe), timeout=smi.PATIENCE)
    for line in result.stdout.splitlines():
        address, outcome, why = [*line.split(" ", 2), "", ""][:3]
        host.log(f"CUDA test: {line}")
        if outcome == "failed":
            yield Sighting("test-failed", address.strip("-"), why)
    if result.returncode:
        yield Sighting("test-failed", detail=f"the CUDA test broke off: {result.stderr.strip()[-200:]}")
