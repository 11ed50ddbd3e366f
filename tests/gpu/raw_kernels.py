"""Runs CUDA source on NumPy arrays, through the driver alone."""

import contextlib
import ctypes
import functools

import numpy as np

from cuda_driver import ask, compile_cubin, cu, current


@functools.cache
def cubin_of(source):
    with current(0):
        major, minor = (ask("cuDeviceGetAttribute", a, 0, kind=ctypes.c_int) for a in (75, 76))
    return compile_cubin(source, 10 * major + minor)[0]


def run(image, *arguments, blocks=1, threads=32, shared=0):
    """Launches `kernel`. Arrays are copied there and back, and bytes are passed by value."""
    arrays = {k: a for k, a in enumerate(arguments) if isinstance(a, np.ndarray)}
    with current(0), contextlib.ExitStack() as cleanup:
        module = ask("cuModuleLoadData", cubin_of(image) if isinstance(image, str) else image)
        cleanup.callback(cu, "cuModuleUnload", module)
        addresses, values = {}, list(arguments)
        for k, array in arrays.items():
            addresses[k] = ask("cuMemAlloc_v2", array.nbytes)
            cleanup.callback(cu, "cuMemFree_v2", addresses[k])
            cu("cuMemcpyHtoDAsync_v2", addresses[k], array.ctypes.data, array.nbytes, 0)
            values[k] = addresses[k].to_bytes(8, "little")
        function = ask("cuModuleGetFunction", module, b"kernel")
        pointers = (ctypes.c_char_p * len(values))(*values)
        cu("cuLaunchKernel", function, blocks, 1, 1, threads, 1, 1, shared, 0, pointers, None)
        for k, array in arrays.items():
            cu("cuMemcpyDtoHAsync_v2", array.ctypes.data, addresses[k], array.nbytes, 0)
        cu("cuStreamSynchronize", 0)


def kernel(parameters, body, preamble=""):
    return (
        f'{preamble}\nextern "C" __global__ void kernel({parameters}) {{\n'
        f"const int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;\n{body}\n}}"
    )
