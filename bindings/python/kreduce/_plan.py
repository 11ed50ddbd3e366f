"""A kr_plan, and the quick way to run it.

A small call takes a few microseconds in C, and would take ten times that to describe in Python.
So all that depends only on the arrays' signature, or only on the options, is made once.
"""

import ctypes
import functools
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._buffers import Layout, Signature, layout_of, signature_of
from ._convert import as_inputs, as_output
from ._declarations import CATEGORIES, DTYPE_FLOAT, MAX_NDIM
from ._device_array import (
    LEGACY_STREAM,
    AnyArray,
    DeviceArray,
    device_of,
    empty,
    mixed_layout_of,
    mixed_signature_of,
    view,
)
from ._errors import ArgumentError
from ._library import Handle, c, call, call_for_integer, call_for_text, decode
from ._options import ContextPool
from ._progress import Report

MAX_SIGNATURES = 128
SCALARS = (float, int, np.floating, np.integer)


class Variable(NamedTuple):
    """One input of a reduction.

    Its category is "Vi", "Vj" or "Pm"; "pair" for a cotangent shaped like the values of a
    selection or of Dense; or "unused" for a position that nothing declares.
    """

    name: str
    category: str
    dim: int


class Shapes(NamedTuple):
    """What follows from the signature of the inputs."""

    inputs: Layout
    outputs: Layout
    allocations: list[tuple[tuple[int, ...], np.dtype[Any]]]
    scalars: dict[int, np.dtype[Any]]  # the inputs that come as numbers, and what they become
    empty: Callable[..., Any]  # makes an output where it belongs


def _stream_of(pool: ContextPool) -> Any:
    return pool.values["stream"] or LEGACY_STREAM


def _layout(arrays: Sequence[AnyArray]) -> Layout:
    if DeviceArray in map(type, arrays):
        return mixed_layout_of(mixed_signature_of(arrays))
    return layout_of(signature_of(arrays))


def _as_vector(scalar: AnyArray) -> AnyArray:
    if isinstance(scalar, DeviceArray):
        return view(scalar, scalar._device, scalar._address, (1,), scalar.dtype)
    return scalar.reshape(1)


class Plan:
    def __init__(self, create: Any, *arguments: object) -> None:
        self.handle = Handle(c.kr_plan_destroy, create, *arguments)
        count = call_for_integer(c.kr_plan_input_count, self.handle)
        self.variables = tuple(map(self._variable, range(count)))
        self._output_count = call_for_integer(c.kr_plan_output_count, self.handle)
        # Holds only signatures that need no conversion, other than of scalars.
        self._shapes: dict[Signature, Shapes] = {}

    def run(
        self,
        inputs: Sequence[Any],
        ranges: Handle | None,
        out: Any,
        pool: ContextPool,
        report: Report | None,
    ) -> Any:
        shapes = self._shapes.get(signature_of(inputs))
        if shapes is None:
            inputs, shapes = self._prepare(inputs, _stream_of(pool))
        input_layout, output_layout, allocations, scalars, make = shapes
        if scalars:
            inputs = list(inputs)
            for position, dtype in scalars.items():
                inputs[position] = np.array(inputs[position], dtype, ndmin=1)
        if out is None:
            outputs = [make(shape, dtype) for shape, dtype in allocations]
            out = outputs[0] if len(outputs) == 1 else tuple(outputs)
        else:
            out, outputs = self._given_outputs(out, _stream_of(pool))
            output_layout = _layout(outputs)

        try:
            context = pool.idle.pop()
        except IndexError:
            context = pool.create()
        watch = context.watch
        watch.report = report
        status = c.kr_plan_run(
            self.handle,
            input_layout.pack(inputs),
            len(inputs),
            ranges,
            output_layout.pack(outputs),
            len(outputs),
            context.options,
            context.error_pointer,
        )
        watch.report = None
        if status or watch.exception is not None:
            raise context.take_failure(status)
        pool.idle.append(context)
        return out

    def memory_needed(
        self, inputs: Sequence[Any], ranges: Handle | None, out: Any, options: Handle
    ) -> int:
        arrays, shapes = self._prepare(inputs, LEGACY_STREAM)
        if out is None:
            layout, count = shapes.outputs, self._output_count
        else:
            outputs = self._given_outputs(out, LEGACY_STREAM)[1]
            layout, count = _layout(outputs), len(outputs)
        buffers = shapes.inputs.pack(arrays), len(arrays), ranges
        unread = layout.pack_addresses([0] * count)
        return call_for_integer(c.kr_plan_memory, self.handle, *buffers, unread, count, options)

    @functools.cached_property
    def _gradient_of(self) -> int | None:
        """The input that the result is a gradient in, or the change in such a gradient."""
        steps = re.findall(r"(?m)^vjp (\d+)$", call_for_text(c.kr_plan_to_text, self.handle))
        return int(steps[-1]) if steps else None

    def _home(self, inputs: Sequence[AnyArray]) -> int | None:
        """The GPU that results land on, if any."""
        gpus = [gpu for gpu in map(device_of, inputs) if gpu is not None]
        if gpus and self._gradient_of is not None:
            return device_of(inputs[self._gradient_of])
        return gpus[0] if gpus else None

    def _variable(self, position: int) -> Variable:
        name, category, dim = ctypes.c_char_p(), ctypes.c_int32(), ctypes.c_int64()
        call(c.kr_plan_input, self.handle, position, name, category, dim)
        return Variable(decode(name.value), CATEGORIES[category.value], dim.value)

    def _convert(self, inputs: Sequence[object], stream: int) -> list[AnyArray]:
        names = [variable.name for variable in self.variables]
        if len(inputs) != len(names):
            raise ArgumentError(
                f"this reduction takes {len(names)} array{'s' * (len(names) != 1)} "
                f"({', '.join(names)}), but got {len(inputs)}"
            )
        categories = [variable.category for variable in self.variables]
        read = [
            () if category == "unused" else value
            for category, value in zip(categories, inputs, strict=True)
        ]
        return [
            _as_vector(array) if category == "Pm" and not array.shape else array
            for category, array in zip(categories, as_inputs(names, read, stream), strict=True)
        ]

    def _prepare(self, given: Sequence[object], stream: int) -> tuple[list[AnyArray], Shapes]:
        """Converts the inputs, and remembers what spares the next such call from coming here."""
        inputs = self._convert(given, stream)
        signature = mixed_signature_of(inputs)
        shapes = self._shapes.get(signature)
        if shapes is None:
            layout = _layout(inputs)
            allocations = [self._output(layout, inputs, n) for n in range(self._output_count)]
            home = self._home(inputs)
            packed = tuple((shape, None, dtype, True, home) for shape, dtype in allocations)
            if home is None:
                shapes = Shapes(layout, layout_of(packed), allocations, {}, np.empty)
            else:
                make = functools.partial(empty, home)
                shapes = Shapes(layout, mixed_layout_of(packed), allocations, {}, make)
            self._remember(signature, shapes)
        if DeviceArray in map(type, inputs):
            return inputs, shapes  # Their type is all that `signature_of` would know them by.
        converted = {n: array for n, array in enumerate(inputs) if array is not given[n]}
        if converted and all(
            isinstance(given[n], SCALARS) and array.shape == (1,) for n, array in converted.items()
        ):
            scalars = {n: array.dtype for n, array in converted.items()}
            self._remember(signature_of(given), shapes._replace(scalars=scalars))
        return inputs, shapes

    def _remember(self, signature: Signature, shapes: Shapes) -> None:
        if len(self._shapes) >= MAX_SIGNATURES:
            self._shapes.clear()
        self._shapes[signature] = shapes

    def _output(
        self, layout: Layout, inputs: Sequence[AnyArray], output: int
    ) -> tuple[tuple[int, ...], np.dtype[Any]]:
        code, bits, ndim = ctypes.c_int32(), ctypes.c_int32(), ctypes.c_int32()
        shape = (ctypes.c_int64 * MAX_NDIM)()
        buffers = layout.pack(inputs)
        call(c.kr_plan_output, self.handle, buffers, len(inputs), output, code, bits, ndim, shape)
        kind = "float" if code.value == DTYPE_FLOAT else "int"
        return tuple(shape[: ndim.value]), np.dtype(f"{kind}{bits.value}")

    def _given_outputs(self, out: Any, stream: int) -> tuple[Any, list[AnyArray]]:
        """What the call returns, and the arrays that it writes."""
        if self._output_count == 1:
            only = out[0] if isinstance(out, tuple) and len(out) == 1 else out
            return only, [as_output("out", only, stream)]
        if not isinstance(out, tuple | list) or len(out) != self._output_count:
            raise ArgumentError("out must be a pair of arrays, for the values and the indices")
        return tuple(out), [as_output(f"out[{n}]", array, stream) for n, array in enumerate(out)]
