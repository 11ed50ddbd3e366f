"""What torch.compile sees of a call. Importing Dynamo is slow, so only Dynamo imports this."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._options import Options
from .._plan import Plan
from .call import call_eagerly
from .tracing import plan_from

_call_outside_graph = torch.compiler.disable(call_eagerly)


# Dynamo does not look inside, where it would refuse a Function that has a jvp. The stages after it
# do, and meet the operator kreduce::reduce.
@torch.compiler.allow_in_graph
def _call_in_graph(text: str, arrays: Sequence[Any], ranges: Any, options: Options) -> Any:
    return call_eagerly(plan_from(text), arrays, ranges, options, False, None)


def call_compiled(
    plan: Plan, arrays: Sequence[Any], ranges: Any, options: Options, progress: Any, out: Any
) -> Any:
    plain_arrays = all(array is None or isinstance(array, Tensor | float | int) for array in arrays)
    plain_ranges = ranges is None or (
        isinstance(ranges, tuple | list) and all(isinstance(array, Tensor) for array in ranges)
    )
    if plain_arrays and plain_ranges and out is None and not progress:
        return _call_in_graph(plan.text, arrays, ranges, options)
    return _call_outside_graph(plan, arrays, ranges, options, progress, out)
