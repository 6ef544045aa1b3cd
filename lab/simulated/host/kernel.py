"""The state of a simulated kernel's PCI bus, with the binding rules of drivers/base/bus.c."""

import errno
import os
from collections.abc import Iterable

from .devices import Device

MODULE_DRIVERS = {"vfio_pci": ["vfio-pci"], "nvidia": ["nvidia", "nvidia-nvswitch"], "nouveau": ["nouveau"]}


def refusal(code: int) -> OSError:
    return OSError(code, os.strerror(code))


class Kernel:
    def __init__(self, devices: Iterable[Device], uplink: str = "eth0", machine_id: str = "") -> None:
        self.devices = {device.address: device for device in devices}
        self.uplink = uplink
        self.machine_id = machine_id
        self.drivers = sorted({device.stock_driver or "" for device in self.devices.values()} - {""})
        self.modules: dict[str, list[str]] = {}
        """Loaded modules and their traits; for `nvidia`, its version and then its flavour."""
        self.new_ids: set[tuple[str, ...]] = set()
        self.log: list[str] = []
        self._probe_all()

    def load(self, module: str, *traits: str) -> None:
        if module in self.modules:
            return
        self.modules[module] = list(traits)
        self.drivers += MODULE_DRIVERS.get(module, [])
        self._probe_all()
        # NVIDIA's module does not stay without a card, as when nouveau or vfio-pci holds them all.
        if module == "nvidia" and not self.bound_to("nvidia"):
            self.unload(module)
            raise refusal(errno.ENODEV)

    def unload(self, module: str) -> None:
        if self.modules.pop(module, None) is None:
            return
        for driver in MODULE_DRIVERS.get(module, []):
            self.drivers.remove(driver)
            for device in self.bound_to(driver):
                self._release(device)

    def raise_xid(self, address: str, number: int) -> None:
        """After XID 79, the card no longer answers."""
        card = self.find(address)
        card.xids += (number,)
        text = "GPU has fallen off the bus." if number == 79 else "simulated"
        self.log.append(f"NVRM: Xid (PCI:{address[:-2]}): {number}, pid=4711, name=train, {text}")
        if number == 79:
            card.readings["lost"] = "yes"

    def bound_to(self, driver: str) -> list[Device]:
        return [device for device in self.devices.values() if device.driver == driver]

    def functions_of(self, card: Device) -> list[Device]:
        return [device for device in self.devices.values() if device.parent == card.address]

    def find(self, address: str) -> Device:
        if address not in self.devices:
            raise refusal(errno.ENODEV)
        return self.devices[address]

    def bind(self, driver: str, address: str) -> None:
        device = self.find(address)
        if not self._matches(driver, device):
            raise refusal(errno.ENODEV)
        if device.driver:
            raise refusal(errno.EBUSY)
        if not self._accepts(driver, device):
            raise refusal(errno.EINVAL)
        device.driver = driver

    def unbind(self, driver: str, address: str) -> None:
        device = self.find(address)
        if device.driver != driver:
            raise refusal(errno.ENODEV)
        self._release(device)

    def probe(self, address: str) -> None:
        """Like the kernel, this reports success when no driver takes the device."""
        device = self.find(address)
        willing = (d for d in self.drivers if self._matches(d, device) and self._accepts(d, device))
        device.driver = device.driver or next(willing, None)

    def add_id(self, vendor: str, model: str) -> None:
        self.new_ids.add((vendor, model))
        self._probe_all()

    def _probe_all(self) -> None:
        for address in self.devices:
            self.probe(address)

    def _release(self, device: Device) -> None:
        device.driver, device.vgpu_type = None, 0
        for function in self.functions_of(device):
            del self.devices[function.address]

    def _matches(self, driver: str, device: Device) -> bool:
        if device.override:
            return device.override == driver
        if driver == "vfio-pci":
            return (device.vendor, device.model) in self.new_ids
        if driver == "nvidia-nvswitch":
            return device.is_switch
        return device.is_gpu if driver in ("nvidia", "nouveau") else device.stock_driver == driver

    def _accepts(self, driver: str, device: Device) -> bool:
        if driver == "vfio-pci":
            return device.group is not None and device.pci_class != "0604"
        if driver == "nouveau":
            return device.card.architecture != "Hopper"
        if driver == "nvidia" and "open" in self.modules["nvidia"]:
            return device.card.architecture != "Pascal"
        return True
