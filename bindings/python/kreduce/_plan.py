"""A kr_plan, and the quick way to run it.

A small call takes a few microseconds in C, and would take ten times that to describe in Python.
So all that depends only on the arrays' signature, or only on the options, is made once.
"""

import ctypes
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ._buffers import Array, Layout, Signature, layout_of, signature_of
from ._convert import as_floats, as_output
from ._declarations import CATEGORIES, DTYPE_FLOAT, MAX_NDIM
from ._errors import ArgumentError
from ._library import Handle, c, call, call_for_integer, decode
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
            inputs, shapes = self._prepare(inputs)
        input_layout, output_layout, allocations, scalars = shapes
        if scalars:
            inputs = list(inputs)
            for position, dtype in scalars.items():
                inputs[position] = np.array(inputs[position], dtype, ndmin=1)
        if out is None:
            outputs = [np.empty(shape, dtype) for shape, dtype in allocations]
            out = outputs[0] if len(outputs) == 1 else tuple(outputs)
        else:
            out, outputs = self._given_outputs(out)
            output_layout = layout_of(signature_of(outputs))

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

    def _variable(self, position: int) -> Variable:
        name, category, dim = ctypes.c_char_p(), ctypes.c_int32(), ctypes.c_int64()
        call(c.kr_plan_input, self.handle, position, name, category, dim)
        return Variable(decode(name.value), CATEGORIES[category.value], dim.value)

    def _convert(self, inputs: Sequence[object]) -> list[Array]:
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
            array.reshape(1) if category == "Pm" and array.ndim == 0 else array
            for category, array in zip(categories, as_floats(names, read), strict=True)
        ]

    def _prepare(self, given: Sequence[object]) -> tuple[list[Array], Shapes]:
        """Converts the inputs, and remembers what spares the next such call from coming here."""
        inputs = self._convert(given)
        signature = signature_of(inputs)
        shapes = self._shapes.get(signature)
        if shapes is None:
            layout = layout_of(signature)
            allocations = [self._output(layout, inputs, n) for n in range(self._output_count)]
            packed = tuple((shape, None, dtype) for shape, dtype in allocations)
            shapes = Shapes(layout, layout_of(packed), allocations, {})
            self._remember(signature, shapes)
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
        self, layout: Layout, inputs: Sequence[Array], output: int
    ) -> tuple[tuple[int, ...], np.dtype[Any]]:
        code, bits, ndim = ctypes.c_int32(), ctypes.c_int32(), ctypes.c_int32()
        shape = (ctypes.c_int64 * MAX_NDIM)()
        buffers = layout.pack(inputs)
        call(c.kr_plan_output, self.handle, buffers, len(inputs), output, code, bits, ndim, shape)
        kind = "float" if code.value == DTYPE_FLOAT else "int"
        return tuple(shape[: ndim.value]), np.dtype(f"{kind}{bits.value}")

    def _given_outputs(self, out: Any) -> tuple[Any, list[Array]]:
        """What the call returns, and the arrays that it writes."""
        if self._output_count == 1:
            only = out[0] if isinstance(out, tuple) and len(out) == 1 else out
            return only, [as_output("out", only)]
        if not isinstance(out, tuple | list) or len(out) != self._output_count:
            raise ArgumentError("out must be a pair of arrays, for the values and the indices")
        return tuple(out), [as_output(f"out[{n}]", array) for n, array in enumerate(out)]
