"""A kernel of kreduce.covariance on the columns of some data, as the library takes it."""

from __future__ import annotations

import ctypes
import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays.buffers import Array
from .._arrays.convert import as_floats
from .._core.catalogue import parameter_lengths
from .._core.declarations import DEFAULT
from .._core.errors import ArgumentError, ShapeError
from .._core.library import Handle, c, call, decode, encode, take_text
from .._reductions.reduction import Reduction
from .features import Features, has_durations

# The classes of covariance.py, which imports this to evaluate them
Covariance = Any
Part = Any


@dataclass(frozen=True)
class _Parameter:
    positions: list[int] | None
    is_length: bool


class Composite:
    """Holds the kernel's values, `fixed` and `bounds` under their whole names."""

    def __init__(
        self, kernel: Covariance, features: Features, per_coordinate: bool = False
    ) -> None:
        self.kernel, self.features = kernel, features
        parts = list(kernel._parts())
        self._columns = [features.positions(getattr(part, "columns", None)) for part in parts]
        pairs = list(zip(parts, self._columns, strict=True))
        self._handle = kernel._handle(_created(*pair, per_coordinate) for pair in pairs)
        self._prefixes = [self._prefix(index) for index in range(len(parts))]
        self._parameters: dict[str, _Parameter] = {}
        self.values: dict[str, Any] = {}
        self.fixed: list[str] = []
        self.bounds: dict[str, Any] = {}
        for (part, positions), prefix in zip(pairs, self._prefixes, strict=True):
            for name in part._parameters:
                self._parameters[prefix + name] = _Parameter(positions, name in part._lengths)
            self.values |= {prefix + name: value for name, value in part._given().items()}
            self.fixed += [prefix + name for name in part._fixed_names()]
            self.bounds |= {prefix + name: pair for name, pair in (part.bounds or {}).items()}

    def number(self, name: str, value: Any) -> Any:
        """A value of a parameter, in the order and the units of its part's columns."""
        if (known := self._parameters.get(name)) is None:
            return value
        if has_durations(value) and not known.is_length:
            raise ArgumentError(f"{name} is no length, so it cannot be a duration")
        return self.features.parameter(name, value, known.positions)

    def check_sign(self, name: str, values: object) -> None:
        if name in self._parameters and isinstance(values, np.ndarray):
            numbers = (ctypes.c_double * values.size)(*values.flat)
            call(c.kr_covariance_check, encode("name", name), numbers, values.size)

    def check_unit(self, name: str, value: Any, x: Any) -> None:
        """Refuses a plain number for times that is too small to be meant in their unit."""
        known = self._parameters.get(name)
        if not (known and known.is_length and self.features.are_times(known.positions)):
            return
        if value is None or has_durations(value):
            return
        gaps = np.diff(np.sort(x[:, known.positions or slice(None)], axis=0), axis=0)
        least = gaps[gaps > 0].min(initial=math.inf)
        if np.max(value) < least / 4 < math.inf:
            raise ArgumentError(
                f"{name} is {value}, but its times are counted in a unit that puts them at least "
                f"{least:g} apart. Give it as a duration, such as datetime.timedelta(days=7)"
            )

    def text(self, kind: bytes | None, dim: int, lengths: Mapping[str, int]) -> tuple[str, str]:
        """The formula and aliases, for parameters that are given so many values each."""
        texts = ctypes.c_void_p(), ctypes.c_void_p()
        call(c.kr_covariance_text, self._handle, kind, dim, *parameter_lengths(lengths), *texts)
        return take_text(texts[0]), take_text(texts[1])

    def matrix(self, x: Any, y: Any) -> Array:
        x, y = as_floats(["x", "y"], [self.features.as_numbers(points) for points in (x, y)])
        if x.ndim != 2 or y.ndim != 2:
            raise ShapeError(
                f"x and y have shapes {list(x.shape)} and {list(y.shape)}, but need 2 axes"
            )
        given = {}
        for name, value in self.values.items():
            given[name] = as_floats([name], [self.number(name, value)])[0].astype(x.dtype).ravel()
            self.check_sign(name, given[name])
        lengths = {name: len(values) for name, values in given.items()}
        matrix = Reduction(*self.text(None, x.shape[1], lengths), "Dense")
        inputs = []
        for name, _, dim in matrix.variables[2:]:
            if name not in given:
                raise ArgumentError(f"the kernel needs a value for its parameter '{name}'")
            inputs.append(given[name].repeat(dim) if lengths[name] == 1 else given[name])
        entries: Array = matrix(x, y, *inputs)
        return entries[:, :, 0]

    def fitted(self, values: Mapping[str, Array]) -> Covariance:
        """A copy of the kernel with these values, which suits a table in any order and any unit."""
        parts = []
        for part, positions, prefix in zip(
            self.kernel._parts(), self._columns, self._prefixes, strict=True
        ):
            changes: dict[str, Any] = {"fixed": tuple(part._fixed_names())}
            for name in part._parameters:
                if (found := values.get(prefix + name)) is not None:
                    value = found.item() if found.size == 1 else found.tolist()
                    changes[name] = (
                        self.features.length(value, positions) if name in part._lengths else value
                    )
            if hasattr(part, "columns") and (labels := self.features.labels(positions)):
                changes["columns"] = labels
            parts.append(dataclasses.replace(part, **changes))
        return self.kernel._with_parts(iter(parts))

    def _prefix(self, index: int) -> str:
        found = ctypes.c_char_p()
        call(c.kr_covariance_prefix, self._handle, index, found)
        return decode(found.value)


def _created(part: Part, columns: list[int] | None, per_coordinate: bool) -> Handle:
    order = part._order()
    return Handle(
        c.kr_covariance_destroy,
        c.kr_covariance_create,
        part._kind.encode(),
        None if part.name is None else encode("name", part.name),
        (ctypes.c_int64 * len(columns or ()))(*columns or ()),
        len(columns or ()),
        0 if per_coordinate or getattr(part, "per_coordinate", False) else DEFAULT,
        DEFAULT if order is None else order,
    )
