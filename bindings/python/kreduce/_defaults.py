"""kreduce.defaults: options for the calls that do not give their own."""

import contextlib
from collections.abc import Iterator, Sequence

from ._options import as_hashable, create_options, thread


@contextlib.contextmanager
def defaults(
    *,
    devices: str | Sequence[str] | None = None,
    threads: int | None = None,
    memory_budget: float | None = None,
    prune: bool | None = None,
    tolerance: float | None = None,
    instruction_set: str | None = None,
) -> Iterator[None]:
    """Gives options to the calls that this thread makes inside a ``with`` block.

    It reaches calls made by other libraries, and their backward passes, even those that run after
    the block. A call's own keywords come first, then the innermost block, then `configure`.

    >>> with defaults(devices=["cpu"], memory_budget=2**30):
    ...     pass  # train a model
    """
    given = {
        "devices": as_hashable(devices),
        "threads": threads,
        "memory_budget": memory_budget,
        "prune": prune,
        "tolerance": tolerance,
        "instruction_set": instruction_set,
    }
    create_options(**given)  # A bad value is refused here, and not deep inside some library.
    outer = thread.defaults
    thread.defaults = outer | {name: value for name, value in given.items() if value is not None}
    try:
        yield
    finally:
        thread.defaults = outer
