"""SR-IOV vGPU of the simulated vGPU Manager: virtual functions, each with at most one type."""

import errno
from dataclasses import replace

from .devices import Device
from .kernel import Kernel, refusal

TOTAL_FUNCTIONS = 32
L40S_GIGABYTES = 48
L40S_TYPES = {1147 + index: size for index, size in enumerate((1, 2, 3, 4, 6, 8, 12, 16, 24, 48))}
"""Frame buffer in GB by type id."""


def has_sriov(device: Device) -> bool:
    return device.is_gpu and device.model == "26b9" and device.parent is None


def enable(kernel: Kernel, address: str) -> None:
    card = kernel.find(address)
    if not has_sriov(card) or card.driver != "nvidia" or "vgpu" not in kernel.modules["nvidia"]:
        raise refusal(errno.ENOENT)
    if kernel.functions_of(card):
        return
    bus = address.rsplit(":", 1)[0]
    for index in range(TOTAL_FUNCTIONS):
        slot, function = divmod(index + 4, 8)
        group = None if card.group is None else 1000 + card.group * TOTAL_FUNCTIONS + index
        virtual = replace(card, address=f"{bus}:{slot:02x}.{function}", parent=address, group=group)
        kernel.devices[virtual.address] = virtual


def disable(kernel: Kernel, address: str) -> None:
    for function in kernel.functions_of(kernel.find(address)):
        del kernel.devices[function.address]


def creatable(kernel: Kernel, function: Device) -> dict[int, str]:
    """A card holds vGPUs of one size, as many as fit its memory."""
    siblings = kernel.functions_of(kernel.find(function.parent or ""))
    taken = [L40S_TYPES[sibling.vgpu_type] for sibling in siblings if sibling.vgpu_type]
    return {
        type_id: f"NVIDIA L40S-{size}Q"
        for type_id, size in L40S_TYPES.items()
        if not function.vgpu_type and set(taken) <= {size} and sum(taken) + size <= L40S_GIGABYTES
    }


def set_type(kernel: Kernel, function: Device, text: str) -> None:
    if not text.isdecimal() or (int(text) and int(text) not in creatable(kernel, function)):
        raise refusal(errno.EINVAL)
    function.vgpu_type = int(text)
