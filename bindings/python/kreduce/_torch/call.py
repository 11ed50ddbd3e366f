"""Reduction.__call__, for when an input or `out` is a tensor."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._errors import ArgumentError, DTypeError, ShapeError
from .._options import Options
from .._plan import Plan
from .._progress import reporting
from .._ranges import Ranges, as_ranges
from .autograd import is_recorded, reduce
from .convert import as_inputs, check_storage
from .run import Call, run
from .tracing import is_traced


def ranges_for_call(ranges: Any) -> Any:
    if ranges is None:
        return None
    if not is_traced():
        return as_ranges(ranges, None)._handle
    if isinstance(ranges, Ranges) or not all(isinstance(array, Tensor) for array in ranges):
        return [torch.tensor(array, device="cpu") for array in as_ranges(ranges, None).arrays]
    return list(ranges)


def _write(call: Call, inputs: Sequence[Tensor], out: Sequence[Any]) -> None:
    for tensor in out:
        if not isinstance(tensor, Tensor):
            raise ArgumentError(
                f"out must be a tensor when an input is one, not {type(tensor).__name__}"
            )
        check_storage("out", tensor)
    if not is_recorded([*inputs, *out]) and not any(tensor.is_neg() for tensor in out):
        run(call, inputs, out)
        torch.autograd.graph.increment_version(out)  # so that autograd notices a stale value
        return
    results = reduce(call, *inputs)
    for tensor, result in zip(out, results, strict=True):
        if tensor.dtype != result.dtype:
            raise DTypeError(f"out is {tensor.dtype} but must be {result.dtype}")
        if tensor.shape != result.shape:
            raise ShapeError(
                f"out has shape {list(tensor.shape)} but must have shape {list(result.shape)}"
            )
    for tensor, result in zip(out, results, strict=True):
        tensor.copy_(result)


def call_eagerly(
    plan: Plan, arrays: Sequence[Any], ranges: Any, options: Options, progress: Any, out: Any
) -> Any:
    inputs = as_inputs(plan, arrays)
    call = Call(plan, ranges_for_call(ranges), options)
    if progress is False or progress is None:
        return _finish(call, inputs, out)
    with reporting(progress) as report:
        return _finish(call._replace(report=report), inputs, out)


def _finish(call: Call, inputs: Sequence[Tensor], out: Any) -> Any:
    if out is None:
        outputs = reduce(call, *inputs)
    else:
        outputs = call.plan.listed(out)
        _write(call, inputs, outputs)
    return outputs[0] if len(outputs) == 1 else outputs


def call_on_tensors(
    plan: Plan, arrays: Sequence[Any], ranges: Any, options: Options, progress: Any, out: Any
) -> Any:
    if torch.compiler.is_dynamo_compiling():
        from .compile import call_compiled

        return call_compiled(plan, arrays, ranges, options, progress, out)
    return call_eagerly(plan, arrays, ranges, options, progress, out)
