"""Reductions over all pairs, ``out[i] = Reduce_j F(x[i], y[j])``, without storing the matrix.

Start with `Reduction`.
"""

from . import _library
from ._catalogue import Kernel, kernel, kernels, operators, reductions
from ._convert import to_device
from ._device_array import DeviceArray, gpus
from ._errors import (
    ArgumentError,
    CancelledError,
    DeviceError,
    DTypeError,
    Error,
    FormatError,
    FormulaError,
    InternalError,
    LimitError,
    OptionError,
    OutOfMemoryError,
    RangesError,
    ShapeError,
    UnsupportedError,
)
from ._plan import Variable
from ._process import (
    clear_cache,
    configure,
    diagnostics,
    instruction_sets,
    release_memory,
    settings,
    statistics,
)
from ._ranges import Ranges
from ._reduction import Reduction

__version__ = _library.decode(_library.c.kr_version())

__all__ = [
    "ArgumentError",
    "CancelledError",
    "DTypeError",
    "DeviceArray",
    "DeviceError",
    "Error",
    "FormatError",
    "FormulaError",
    "InternalError",
    "Kernel",
    "LimitError",
    "OptionError",
    "OutOfMemoryError",
    "Ranges",
    "RangesError",
    "Reduction",
    "ShapeError",
    "UnsupportedError",
    "Variable",
    "clear_cache",
    "configure",
    "diagnostics",
    "gpus",
    "instruction_sets",
    "kernel",
    "kernels",
    "operators",
    "reductions",
    "release_memory",
    "settings",
    "statistics",
    "to_device",
]

# Pickles and tracebacks then hold the public names, which last.
for _name in __all__:
    globals()[_name].__module__ = __name__
del _name
