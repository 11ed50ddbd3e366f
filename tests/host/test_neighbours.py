"""Processes that hold other runtimes: another LLVM, other thread pools, multiprocessing."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

KREDUCE = """
import job
def use_kreduce(number):
    job.check(f"{number}:2:float64", size=1500, threads=3)
use_kreduce(0)
"""

NUMBA = """
import numba
@numba.njit(parallel=True)
def total(n):
    result = 0
    for i in numba.prange(n):
        result += i
    return result
def use_neighbour():
    assert total(10**6) == 499999500000
use_neighbour()
"""

BLAS = """
import numpy
def use_neighbour():
    ones = numpy.ones((600, 600))
    assert (ones @ ones == 600).all()
use_neighbour()
"""

SIDE_BY_SIDE = """
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(8) as pool:
    calls = [pool.submit(use_kreduce, number % 4) for number in range(8)]
    for _ in range(20):
        use_neighbour()
    for call in calls:
        call.result()
"""


def run(script):
    threads = {"OPENBLAS_NUM_THREADS": "4", "NUMBA_NUM_THREADS": "4"}
    done = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", script],
        cwd=Path(__file__).parent,
        env={**os.environ, **threads, "KREDUCE_CACHE_DIR": ""},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("neighbour", [NUMBA, BLAS], ids=["numba", "blas"])
@pytest.mark.parametrize("first", ["kreduce", "neighbour"])
def test_beside_another_threaded_runtime(neighbour, first):
    run((KREDUCE + neighbour if first == "kreduce" else neighbour + KREDUCE) + SIDE_BY_SIDE)


def test_multiprocessing_forks_after_a_threaded_call():
    run(f"""{KREDUCE}
import multiprocessing
with multiprocessing.get_context("fork").Pool(3) as pool:
    pool.map(use_kreduce, range(6))
use_kreduce(6)
""")


def test_the_interpreter_exits_while_daemon_threads_compile():
    run(f"""{KREDUCE}
import itertools, threading, time
def compile_for_ever(start):
    for number in itertools.count(start):
        job.kreduce.Reduction(f"Exp(x*y) + {{number}}", "x=Vi(1), y=Vj(1)").compile()
for start in (0, 10**6):
    threading.Thread(target=compile_for_ever, args=[start], daemon=True).start()
time.sleep(0.1)
""")
