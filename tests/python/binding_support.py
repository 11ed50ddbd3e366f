"""The Gaussian product that the tests of the Python package use, and a way to run a script."""

import subprocess
import sys
import textwrap

import numpy as np

import kreduce

FORMULA = "Exp(-g * SqDist(x,y)) * b"
ALIASES = ["x=Vi(3)", "y=Vj(3)", "b=Vj(2)", "g=Pm(1)"]


def gaussian(**keywords):
    return kreduce.Reduction(FORMULA, ALIASES, **keywords)


def inputs(m=7, n=11, dtype=np.float64):
    rng = np.random.default_rng(m + n)
    return [rng.random(shape).astype(dtype) for shape in ((m, 3), (n, 3), (n, 2), (1,))]


def endless_inputs():
    """Hours of work in little memory, for a test that stops it."""
    x, y, b, g = inputs(1000, 1000, np.float32)
    return [np.tile(array, (2000, 1)) for array in (x, y, b)] + [g]


def expected(x, y, b, g, kept=1):
    x, y, b, g = (np.asarray(array, np.float64) for array in (x, y, b, g))
    return (kept * np.exp(-g * ((x[:, None] - y) ** 2).sum(-1))) @ b


def assert_right(result, *arrays, kept=1):
    tolerance = 1e-5 if result.dtype == np.float32 else 1e-13
    np.testing.assert_allclose(result, expected(*arrays, kept), rtol=tolerance)


def run_python(*arguments, env=None):
    command = [sys.executable, "-W", "error", *arguments]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=300, env=env, check=False
    )


def output_of(script):
    """Runs a script with this module's names in a new process, which must succeed silently."""
    folder = __file__.rpartition("/")[0]
    prelude = f"import sys; sys.path.insert(0, {folder!r}); from binding_support import *\n"
    process = run_python("-c", prelude + textwrap.dedent(script))
    assert (process.returncode, process.stderr) == (0, "")
    return process.stdout
