"""What the calls of all solvers share: their options, their arrays, and their report."""

import contextlib
import ctypes
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from threading import get_ident, main_thread
from typing import Any

import numpy as np

from .._arrays.device import (
    AnyArray,
    DeviceArray,
    device_of,
    empty,
    mixed_layout_of,
    mixed_signature_of,
    stream_handle,
    view,
)
from .._core.errors import ArgumentError
from .._core.library import c, call, decode
from .._core.options import Context
from .._core.progress import reporting

# A solver's own tolerance takes the plain name, which a reduction gives to that of pruning.
_NAMES_IN_C = {"tolerance": "solve_tolerance", "prune_tolerance": "tolerance"}
_ONLY_IN_C = ("solve_tolerance", "index_base")


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """How a solver's call went.

    Attributes:
        converged: Whether it reached its tolerance.
        iterations: How many it took.
        residual: The largest true residual of any right-hand side, relative to that side.
        message: Why it stopped, for people.
    """

    converged: bool
    iterations: int
    residual: float
    message: str


class Report(ctypes.c_void_p):
    """Receives a kr_report, and owns it."""

    def __init__(self) -> None:
        self._destroy = c.kr_report_destroy

    def __del__(self) -> None:
        self._destroy(self)

    def figure(self, name: str) -> float:
        number = ctypes.c_double()
        call(c.kr_report_value, self, name.encode(), number)
        return number.value

    def outcome(self) -> dict[str, Any]:
        """The fields of an `Outcome`."""
        iterations = self.figure("iterations")
        return {
            "converged": self.figure("converged") != 0,
            "iterations": 0 if math.isnan(iterations) else int(iterations),
            "residual": self.figure("residual"),
            "message": decode(c.kr_report_message(self)),
        }


class Packed:
    """A `const kr_buffer*` argument for arrays on any device, which it keeps alive."""

    def __init__(self, arrays: Sequence[AnyArray]) -> None:
        self._arrays = arrays
        self._layout = mixed_layout_of(mixed_signature_of(arrays))
        self._as_parameter_ = self._layout.pack(arrays)

    def drop_data(self, position: int) -> None:
        """Leaves an array's shape, with a NULL address."""
        buffers = bytearray(self._as_parameter_)
        offset = position * len(buffers) // len(self._arrays)
        ctypes.c_void_p.from_buffer(buffers, offset).value = None
        self._as_parameter_ = bytes(buffers)


def packed(array: AnyArray | None) -> Packed | None:
    return None if array is None else Packed([array])


def with_axes(array: AnyArray, ndim: int) -> AnyArray:
    """A view with trailing axes of length 1, if the array has one axis too few."""
    if len(array.shape) != ndim - 1:
        return array
    if not isinstance(array, DeviceArray):
        return array[..., None]
    strides = array._strides and (*array._strides, array.dtype.itemsize)
    return view(array, array._device, array._address, (*array.shape, 1), array.dtype, strides)


def empty_like(
    array: AnyArray, shape: tuple[int, ...] | None = None, dtype: np.dtype[Any] | None = None
) -> AnyArray:
    """A packed array on the same device, by default of the same shape and dtype."""
    device, shape = device_of(array), array.shape if shape is None else shape
    dtype = array.dtype if dtype is None else dtype
    return np.empty(shape, dtype) if device is None else empty(device, shape, dtype)


class SolverCall:
    """The keyword options of a call, and the way to make it with them."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        for name in _ONLY_IN_C:
            if name in options:
                raise ArgumentError(f"a solver takes no option {name}")
        self._values = {_NAMES_IN_C.get(name, name): value for name, value in options.items()}
        self._progress = self._values.pop("progress", False)
        self.stream = stream_handle(options.get("stream"))
        if options.get("stream") is not None:
            self._values["stream"] = self.stream

    def set(self, name: str, value: object) -> None:
        self._values[name] = value

    def run(self, function: Any, *arguments: object, result: object = None) -> Report:
        """Calls `function(*arguments, options, [result], report, error)`. Ctrl-C interrupts it."""
        context = Context(bool(self._progress) or get_ident() == main_thread().ident, self._values)
        report = Report()
        results = (report,) if result is None else (result, report)
        with contextlib.ExitStack() as stack:
            if self._progress is not False and self._progress is not None:
                context.watch.report = stack.enter_context(reporting(self._progress))
            status = function(*arguments, context.options, *results, context.error_pointer)
            context.watch.report = None
            if status or context.watch.exception is not None:
                raise context.take_failure(status)
        return report
