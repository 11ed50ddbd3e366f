import os
import signal
from pathlib import Path

import dask.array as da
import pytest

from kreduce.dask import reduce
from problems import REDUCING, assert_same, reduction_named, tied_inputs

# Dask leaves sockets for the collector when a worker dies.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


def test_a_task_starts_no_threads_unless_it_is_given_them(client):
    def pool_threads():
        names = Path("/proc/self/task").glob("*/comm")
        return sum(name.read_text() == "kreduce\n" for name in names)

    op, (x, y, b, s) = reduction_named("Sum"), tied_inputs(8000, 4000)
    reduce(op, da.from_array(x, (2000, 3)), y, b, s).compute(scheduler=client)
    assert set(client.run(pool_threads).values()) == {0}
    reduce(op, da.from_array(x, (2000, 3)), y, b, s, threads=2).compute(scheduler=client)
    assert max(client.run(pool_threads).values()) > 0


def test_every_reduction_survives_a_worker_that_is_killed(client, tmp_path):
    mark = tmp_path / "killed"

    def die_once(block, block_id=None):
        if block_id[0] == 3:
            try:
                mark.touch(exist_ok=False)
            except FileExistsError:
                return block
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    x, y, b, s = tied_inputs(90, 130)
    fatal = da.from_array(y, (27, 3)).map_blocks(die_once, meta=y[:0])
    lazy, whole = [], []
    for op in map(reduction_named, REDUCING):
        results = reduce(op, da.from_array(x, (50, 2)), fatal, b, s, split_every=2), op(x, y, b, s)
        for gathered, result in zip((lazy, whole), results, strict=True):
            gathered.extend(result if isinstance(result, tuple) else [result])
    before = set(client.run(os.getpid).values())
    assert_same(tuple(lazy), tuple(whole), scheduler=client)
    assert mark.exists()
    assert len(before - set(client.run(os.getpid).values())) == 1
