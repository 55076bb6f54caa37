"""Runs inside a test pod, from its source text: has the GPU fill a buffer, and reads it back.

It talks to the driver, which the container runtime mounts, so the image needs no CUDA toolkit.
"""

import ctypes
import sys
from contextlib import suppress
from ctypes import byref, c_int, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path

_WORDS = 2**18
_PATTERN = 0x1AB5


def _probe() -> str:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        sys.exit("The container has no NVIDIA driver (libcuda.so.1).")

    def call(name: str, *arguments: object) -> None:
        if code := getattr(driver, name)(*arguments):
            sys.exit(f"{name} failed with CUDA error {code}.")

    device, context, memory = c_int(), c_void_p(), c_uint64()
    name, free, total = ctypes.create_string_buffer(256), c_size_t(), c_size_t()
    words = (c_uint * _WORDS)()
    size = c_size_t(ctypes.sizeof(words))
    call("cuInit", 0)
    call("cuDeviceGet", byref(device), 0)
    call("cuDeviceGetName", name, len(name), device)
    call("cuCtxCreate_v2", byref(context), 0, device)
    call("cuMemGetInfo_v2", byref(free), byref(total))
    call("cuMemAlloc_v2", byref(memory), size)
    call("cuMemsetD32_v2", memory, _PATTERN, c_size_t(_WORDS))
    call("cuMemcpyDtoH_v2", words, memory, size)
    if set(words) != {_PATTERN}:
        sys.exit("The GPU gave back other values than it was told to write.")
    return f"CUDA works on {name.value.decode()}, with {total.value // 2**20} MiB."


if __name__ == "__main__":
    result = _probe()
    with suppress(OSError):
        Path("/dev/termination-log").write_text(result)
    print(result)
