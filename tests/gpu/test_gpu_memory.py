"""Budgets, data larger than the device, and allocations that fail."""

import gc

import numpy as np
import pytest

import kreduce
from binding_support import assert_right, gaussian, inputs
from checking import plan
from cuda_driver import ask, cu, current
from simulation import (
    IS_SIMULATED,
    counters,
    failing,
    gpus,
    launching,
    only_simulated,
    reset_peaks,
    succeed,
)

MB = 1 << 20


def start_afresh():
    gc.collect()
    kreduce.release_memory()
    reset_peaks()
    return counters()


def test_a_gigabyte_streams_through_64_megabytes():
    # Few of the components are used, which keeps the simulated work small but not the data.
    n, dim, budget = 1 << 18, 1 << 10, 64 * MB
    y = np.empty((n, dim), np.float32)
    y[:] = np.arange(n, dtype=np.float32)[:, None] / n
    x = np.array([[0.25], [0.5], [0.75]], np.float32)
    op = kreduce.Reduction(f"Exp(x*Elem(y,0)) * Elem(y,{dim - 1})", f"x=Vi(1), y=Vj({dim})")
    need = op.memory_needed(x, y, devices="cuda:0", memory_budget=budget)
    assert 0 < need <= budget
    before = start_afresh() if IS_SIMULATED else None
    result = op(x, y, devices="cuda:0", memory_budget=budget)
    np.testing.assert_allclose(result, op(x, y, devices="cpu"), rtol=1e-5)
    if IS_SIMULATED:
        assert 0 < counters()["0.peak"] - before["0.bytes"] <= need
        assert counters()["pinned.peak"] <= budget


@only_simulated
def test_tiles_are_copied_while_others_compute():
    arrays = inputs(10, 30_000, np.float32)
    before = start_afresh()
    assert_right(gaussian()(*arrays, devices="cuda:0", memory_budget=100_000), *arrays)
    assert (counters() - before)["copies_beside_kernels"] >= 10


def multiply_wide_points(memory):
    dim, width, m = 1536, 20, 12
    n = 10 * memory // (4 * dim) + 1
    rng = np.random.default_rng(0)
    x, y, b = (rng.random(shape, np.float32) for shape in ((m, dim), (n, dim), (n, width)))
    op = plan(f"Exp(-SqDist(x{dim},y{dim}) / 256) * b{width}")
    assert y.nbytes >= 10 * memory
    result = op(x, y, b, devices="cuda:0")
    np.testing.assert_allclose(result, op(*(a.astype(float) for a in (x, y, b))), rtol=2e-5)
    assert counters()["cuMemHostAlloc"] > counters()["pinned.allocations"] == 0
    assert "pageable" in kreduce.diagnostics()


@only_simulated
@pytest.mark.parametrize("error", [2, 304])
def test_wide_product_of_ten_times_the_memory_needs_no_pinning(error):
    succeed(multiply_wide_points, MB, memory=MB, pinned=0, pinned_error=error)


def stage_through_a_small_ring(limit):
    arrays = inputs(3, 200_000, np.float32)
    assert_right(gaussian()(*arrays, devices="cuda:0"), *arrays)
    assert 0 < counters()["pinned.peak"] <= limit
    assert counters()["cuMemHostAlloc"] > counters()["pinned.allocations"]


@only_simulated
def test_ring_shrinks_to_what_can_be_pinned():
    succeed(stage_through_a_small_ring, 2 * MB, pinned=2 * MB, pinned_error=304)


def share_among_unequal_gpus():
    op, devices = gaussian(), gpus(3)
    for device, free in enumerate([MB // 4, MB // 2, 4 * MB]):
        with current(device):
            ask("cuMemAlloc_v2", 4 * MB - free or 1)
    for m in (100, 2):
        arrays = inputs(m, 30_000, np.float32)
        with launching(*(devices if m == 100 else ())):
            assert_right(op(*arrays, devices=devices), *arrays)
    kreduce.release_memory()
    with failing("cuMemAlloc", 1, 2):
        assert_right(op(*arrays, devices=devices), *arrays)


@only_simulated
def test_gpus_with_unequal_memory_share_a_call():
    succeed(share_among_unequal_gpus, memory=4 * MB)


@only_simulated
def test_failed_allocation_is_retried_with_smaller_tiles():
    op, arrays = gaussian(), inputs(10, 30_000, np.float32)
    start_afresh()
    op(*arrays, devices="cuda:0")
    whole = counters()["0.peak"]
    start_afresh()
    with failing("cuMemAlloc", 1, 2):
        assert_right(op(*arrays, devices="cuda:0"), *arrays)
    assert counters()["0.peak"] < whole


def test_too_small_a_budget_is_refused():
    for function in (gaussian(), gaussian().memory_needed):
        with pytest.raises(kreduce.OutOfMemoryError, match="budget"):
            function(*inputs(), devices="cuda:0", memory_budget=16)


HELD = ("0.bytes", "pinned.bytes", "streams", "events", "modules")


@only_simulated
def test_memory_stays_flat_though_every_tenth_call_is_invalid():
    op, (x, y, b, g) = gaussian(), inputs()

    def held_after(calls):
        for n in range(calls):
            if n % 10 == 9:
                with pytest.raises(kreduce.ShapeError):
                    op(x, y, b[1:], g, devices="cuda:0")
            else:
                op(x, y, b, g, devices="cuda:0")
        return [counters()[name] for name in HELD]

    before = start_afresh()
    assert held_after(20) == held_after(200)
    kreduce.release_memory()
    assert [counters()[name] for name in HELD] == [before[name] for name in HELD]


def fill_the_gpu():
    with current(0):
        hoard = ask("cuMemAlloc_v2", MB)
        arrays = inputs()
        with pytest.raises(kreduce.OutOfMemoryError, match="cuda:0"):
            gaussian()(*arrays, devices="cuda:0")
        with pytest.raises(kreduce.OutOfMemoryError, match="cuda:0"):
            kreduce.to_device(arrays[0], "cuda:0")
        cu("cuMemFree_v2", hoard)
    assert_right(gaussian()(*arrays, devices="cuda:0"), *arrays)


@only_simulated
def test_full_gpu_is_an_error_that_passes():
    succeed(fill_the_gpu, memory=MB)
