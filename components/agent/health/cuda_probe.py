"""Copies data to each card, has a kernel change it, and checks what comes back.

It runs as a program of its own, because a failed card can hang it. It prints one line for each card:
the PCI address, `passed`, `skipped` or `failed`, and why.
"""

import ctypes
import os

_BYTES, _THREADS = 32 << 20, 256
_NO_DEVICE, _NO_COMPILER = 100, 221
_OUT_OF_MEMORY, _IN_EXCLUSIVE_USE = 2, 46
_INVERT = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry invert(.param .u64 words) {
    .reg .b32 block, size, thread, word;
    .reg .b64 start, place;
    ld.param.u64 start, [words];
    mov.u32 block, %ctaid.x;
    mov.u32 size, %ntid.x;
    mov.u32 thread, %tid.x;
    mad.lo.u32 thread, block, size, thread;
    mad.wide.u32 place, thread, 4, start;
    ld.u32 word, [place];
    not.b32 word, word;
    st.u32 [place], word;
    ret;
}
"""


class CudaError(Exception):
    def __init__(self, call: str, code: int) -> None:
        super().__init__(f"{call} gave CUDA error {code}")
        self.code = code


class Cuda:
    def __init__(self) -> None:
        self._library = ctypes.CDLL("libcuda.so.1")

    def __call__(self, name: str, *arguments: object) -> None:
        if code := getattr(self._library, name)(*arguments):
            raise CudaError(name, code)


def _computes(cuda: Cuda, device: ctypes.c_int) -> bool:
    context, module, kernel, memory = (ctypes.c_void_p() for _ in range(4))
    data, size, back = os.urandom(_BYTES), ctypes.c_size_t(_BYTES), ctypes.create_string_buffer(_BYTES)
    cuda("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    cuda("cuCtxSetCurrent", context)
    cuda("cuMemAlloc_v2", ctypes.byref(memory), size)
    cuda("cuMemcpyHtoD_v2", memory, data, size)
    cuda("cuModuleLoadData", ctypes.byref(module), _INVERT)
    cuda("cuModuleGetFunction", ctypes.byref(kernel), module, b"invert")
    parameters = (ctypes.c_void_p * 1)(ctypes.addressof(memory))
    cuda("cuLaunchKernel", kernel, _BYTES // 4 // _THREADS, 1, 1, _THREADS, 1, 1, 0, None, parameters, None)
    cuda("cuMemcpyDtoH_v2", back, memory, size)
    return back.raw == data.translate(bytes(reversed(range(256))))


def main() -> None:
    count = ctypes.c_int()
    try:
        cuda = Cuda()
        cuda("cuInit", 0)
        cuda("cuDeviceGetCount", ctypes.byref(count))
    except OSError:
        print("- skipped the driver has no libcuda.so.1")
    except CudaError as error:
        # A card in MIG mode is no device until it is partitioned.
        print(f"- {'skipped' if error.code == _NO_DEVICE else 'failed'} {error}")
    for index in range(count.value):
        device, address = ctypes.c_int(), ctypes.create_string_buffer(b"-", 32)
        try:
            cuda("cuDeviceGet", ctypes.byref(device), index)
            cuda("cuDeviceGetPCIBusId", address, len(address), device)
            outcome = "passed" if _computes(cuda, device) else "failed the card computed a wrong result"
        except CudaError as error:
            is_excused = error.code in (_OUT_OF_MEMORY, _IN_EXCLUSIVE_USE, _NO_COMPILER)
            outcome = f"{'skipped' if is_excused else 'failed'} {error}"
        print(address.value.decode().lower(), outcome, flush=True)


if __name__ == "__main__":
    main()
