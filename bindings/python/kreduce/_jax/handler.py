"""Registers the library's handler with XLA, and makes the custom calls that it answers."""

import atexit
import contextlib
import ctypes
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import jax

from .._core.declarations import DEVICE_CPU, DEVICE_CUDA, WarningFunction
from .._core.errors import BY_STATUS, Error
from .._core.library import c, call, decode
from .._core.wheels import offer_nvrtc

TARGET = "kreduce"


def custom_call(
    operation: str,
    results: Sequence[tuple[tuple[int, ...], Any]],
    *operands: Any,
    **attributes: Any,
) -> list[Any]:
    """`results` has the shape and the dtype of each."""
    types = [jax.ShapeDtypeStruct(*result) for result in results]
    function = jax.ffi.ffi_call(TARGET, types, vmap_method="expand_dims")
    return list(function(*operands, operation=operation, **attributes))


@contextlib.contextmanager
def own_errors() -> Iterator[None]:
    """Raises a failure of the handler as the exception that its status stands for."""
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        found = re.search(r"(?s)kreduce status (\d+): (.*)", str(error))
        if found is None:
            raise
        raise BY_STATUS.get(int(found[1]), Error)(found[2]) from None


@WarningFunction
def _warn(message: bytes) -> int:
    try:
        warnings.warn(decode(message), RuntimeWarning, stacklevel=1)
    except BaseException:  # A filter has made it an error, so the call fails.
        return 1
    return 0


def _register() -> None:
    # A saved executable may be the first to call the library, so this cannot wait for a trace.
    offer_nvrtc()
    for platform, device_type in (("cpu", DEVICE_CPU), ("CUDA", DEVICE_CUDA)):
        handler = ctypes.c_void_p()
        call(c.kr_xla_handler, device_type, handler)
        jax.ffi.register_ffi_target(TARGET, jax.ffi.pycapsule(handler), platform=platform)
    c.kr_xla_set_warning(_warn)
    atexit.register(c.kr_xla_set_warning, WarningFunction())  # XLA's threads outlive Python.


_register()
