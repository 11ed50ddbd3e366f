"""kreduce.defaults, seen through a budget that no call can keep."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import kreduce

X = np.ones((3, 1))


def call(**options):
    return kreduce.Reduction("x * y", "x=Vi(1), y=Vj(1)")(X, X, **options)[0, 0]


def test_a_default_holds_inside_its_block_and_ends_with_it():
    assert call() == 3
    with pytest.raises(kreduce.OutOfMemoryError), kreduce.defaults(memory_budget=1):
        call()
    assert call() == 3


def test_a_keyword_comes_before_a_default():
    with kreduce.defaults(memory_budget=1):
        assert call(memory_budget=2**30) == 3


def test_an_inner_block_changes_only_what_it_names():
    with kreduce.defaults(memory_budget=1):
        with kreduce.defaults(memory_budget=2**30):
            assert call() == 3
        with kreduce.defaults(devices=["cpu"]), pytest.raises(kreduce.OutOfMemoryError):
            call()


def test_a_default_comes_before_a_setting():
    kreduce.configure(memory_budget=1)
    try:
        with kreduce.defaults(memory_budget=2**30):
            assert call() == 3
        with pytest.raises(kreduce.OutOfMemoryError):
            call()
    finally:
        kreduce.configure(memory_budget=None)


def test_the_main_threads_block_holds_for_a_thread_without_its_own():
    with kreduce.defaults(memory_budget=1), ThreadPoolExecutor(1) as pool:
        assert isinstance(pool.submit(call).exception(), kreduce.OutOfMemoryError)
        assert pool.submit(kreduce.defaults(memory_budget=2**30)(call)).result() == 3


def test_another_threads_block_holds_for_it_alone():
    block = kreduce.defaults(memory_budget=1)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(block.__enter__).result()
        assert isinstance(pool.submit(call).exception(), kreduce.OutOfMemoryError)
        assert call() == 3
        pool.submit(block.__exit__, None, None, None).result()


def test_memory_needed_follows_the_defaults():
    op = kreduce.Reduction("x * y", "x=Vi(1), y=Vj(1)")
    with kreduce.defaults(memory_budget=1), pytest.raises(kreduce.OutOfMemoryError):
        op.memory_needed(X, X)


@pytest.mark.parametrize("bad", [{"devices": "gpu"}, {"memory_budget": -1}, {"prune": "maybe"}])
def test_a_bad_value_is_refused_on_entry(bad):
    with pytest.raises(kreduce.OptionError, match=next(iter(bad))), kreduce.defaults(**bad):
        pass
    assert call() == 3
