"""The operator kreduce::reduce, which stands for a call in the graphs that PyTorch traces.

Its arguments are tensors and text, so a saved graph runs in any process that has imported this.
"""

import functools
import json
from collections.abc import Sequence

import torch
from torch import Tensor

from .._library import c, encode
from .._options import as_hashable, as_text
from .._plan import Plan
from .._ranges import handle_of
from .run import Call, home_of, output_types, run


def is_traced() -> bool:
    """Whether something records or fakes PyTorch's operators, and would miss a call into C."""
    return torch._C._len_torch_dispatch_stack() > 0


@functools.lru_cache(maxsize=256)
def plan_from(text: str) -> Plan:
    return Plan(c.kr_plan_from_text, encode("text", text))


def run_traced(call: Call, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
    options = [
        None if value is None else as_text("option", value).decode() for value in call.options
    ]
    ranges = list(call.ranges or ())
    return tuple(torch.ops.kreduce.reduce(call.plan.text, inputs, ranges, json.dumps(options)))


def _run(plan: str, inputs: list[Tensor], ranges: list[Tensor], options: str) -> list[Tensor]:
    stream, *others = map(as_hashable, json.loads(options))
    values = (stream and int(str(stream)), *others)
    return list(
        run(Call(plan_from(plan), handle_of(ranges, None) if ranges else None, values), inputs)
    )


def _fake(plan: str, inputs: list[Tensor], ranges: list[Tensor], options: str) -> list[Tensor]:
    parsed = plan_from(plan)
    cpu, home = torch.device("cpu"), home_of(parsed, inputs)
    signature = tuple((tuple(map(int, t.shape)), (), t.dtype, cpu) for t in inputs)
    return [torch.empty(s, dtype=d, device=home) for s, d in output_types(parsed, signature)]


_library = torch.library.Library("kreduce", "DEF")
_library.define("reduce(str plan, Tensor[] inputs, Tensor[] ranges, str options) -> Tensor[]")
_library.impl("reduce", _run, "CompositeExplicitAutograd")
torch.library.register_fake("kreduce::reduce", _fake, lib=_library)
