import os
import zlib

import numpy as np
import pytest

pytest.register_assert_rewrite("checking", "corpus", "pruning_cases")


@pytest.fixture
def rng(request):
    """Seeded by the test's name, so that a test draws the same data alone as in the suite."""
    return np.random.default_rng(zlib.crc32(os.fsencode(request.node.name)))


@pytest.fixture(params=[np.float32, np.float64], ids=["float32", "float64"])
def dtype(request):
    return request.param
