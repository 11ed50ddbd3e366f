"""Which LAPACK the solvers open, and how they share it with their host."""

import importlib.util
from pathlib import Path

from regression_support import output_of

SOLVE = """
def solve():
    x = np.random.default_rng(0).random((600, 2))
    op = kreduce.Reduction("Exp(-SqDist(x,y)) * b", "x=Vi(2), y=Vj(2), b=Vj(2)")
    result = kreduce.solve(op, x, x, x, alpha=0.1, method="cholesky", threads=2)
    assert (result.converged, result.iterations) == (True, 1)
"""


def test_a_folder_may_name_the_library_of_a_wheel():
    folder = Path(importlib.util.find_spec("scipy").origin).parents[1] / "scipy.libs"
    script = (
        f"kreduce.configure(lapack_path={str(folder)!r}); solve(); print(kreduce.diagnostics())"
    )
    assert f"LAPACK: {folder}/" in output_of(SOLVE + script)


def test_a_library_without_the_routines_is_named():
    script = """
with open("/proc/self/maps") as maps:
    kreduce.configure(lapack_path=next(line.split()[-1] for line in maps if "/libm." in line))
try:
    solve()
except kreduce.DependencyError as error:
    print(error)
"""
    assert "lacks dgemm" in output_of(SOLVE + script)


def test_the_hosts_library_keeps_its_threads_through_solves_and_forks():
    script = """
import os, threading, threadpoolctl, warnings
warnings.simplefilter("ignore", DeprecationWarning)
threadpoolctl.threadpool_limits(3)
counts = lambda: {library["num_threads"] for library in threadpoolctl.threadpool_info()}
workers = [threading.Thread(target=solve) for _ in range(3)]
for worker in workers:
    worker.start()
for worker in workers:
    worker.join()
assert "numpy.libs" in kreduce.diagnostics()
if os.fork() == 0:
    solve()
    os._exit(counts() != {3})
print(counts(), os.wait()[1])
"""
    assert output_of(SOLVE + script) == "{3} 0\n"
