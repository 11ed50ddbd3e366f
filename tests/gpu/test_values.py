"""The conformance corpus and the property test of tests/python, on one GPU and on three.

One test makes all the runs of a case, so that they share its kernels.
"""

import numpy as np
import pytest

import corpus
import test_conformance
import test_random
from arrays import calls_on
from simulation import gpus, launching


def on_one_gpu_and_on_three(check):
    with calls_on(gpus(1)):
        check()
    three = gpus(3)
    with calls_on(three, [three[1], None, three[0], three[2], None], tight=True):
        check()


@corpus.every_case
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_agrees_with_keops(case, dtype):
    with launching():
        on_one_gpu_and_on_three(lambda: test_conformance.test_agrees_with_keops(case, dtype))


@pytest.mark.parametrize("seed", test_random.SEEDS)
def test_random_case(seed):
    on_one_gpu_and_on_three(lambda: test_random.test_random_case(seed))
