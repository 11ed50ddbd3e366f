"""A reduction or a solve of a lazy tensor that waits to be called."""

from typing import Any, NamedTuple

from .._errors import ArgumentError
from .._lazy import arrays
from .._lazy.compiling import outside_graphs
from .._lazy.graph import Input, Program
from .._lazy.tensor import LazyTensor
from ._genred import Genred, fitted
from ._kernel_solve import KernelSolve


class Slot(NamedTuple):
    """Takes the place of a symbolic variable's array, which will be this argument of a call."""

    position: int


class Deferred:
    """What ``call=False`` or a symbolic variable gives. A call passes the symbolic arrays."""

    def __init__(
        self,
        source: LazyTensor,
        program: Program,
        routine: Genred | KernelSolve,
        options: dict[str, Any],
    ) -> None:
        self.ranges, self.backend = options.pop("ranges", None), options.pop("backend", None)
        self._source, self._program, self._routine = source, program, routine
        self._options = options
        slots = [node.array.position for node in program.inputs if type(node.array) is Slot]
        self.nargs = max(slots, default=-1) + 1

    @outside_graphs
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if len(args) != self.nargs:
            raise ArgumentError(
                f"this takes {self.nargs} arrays, one for each symbolic position, "
                f"but got {len(args)}"
            )
        frame, program = self._source._frame, self._program
        if args:
            bits = frame.bits or max(arrays.adopt(array).bits for array in args)
            inputs = [
                Input(args[node.array.position], node.category, node.dim)
                if type(node.array) is Slot
                else node
                for node in program.inputs
            ]
            given = program._replace(inputs=inputs).arguments(bits, 0)
            given = list(fitted(self._routine._op.variables, given))
        else:
            given = program.arguments(frame.bits, len(frame.batch))
        options = (
            {"ranges": self.ranges, "backend": self.backend or "auto"} | self._options | kwargs
        )
        if not self._source.is_complex:
            return self._routine._run(given, **options)
        out = options.get("out")
        out = options.pop("out") if out is not None and arrays.adopt(out).is_complex else None
        return arrays.store(arrays.as_complex(self._routine._run(given, **options)), out)

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the lazy tensor that it reduces."""
        return self._source.shape

    @property
    def dtype(self) -> Any:
        return self._source.dtype

    def __repr__(self) -> str:
        return f"<deferred, on {self.nargs} arrays: {self._routine!r}>"
