import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "python"))
pytest.register_assert_rewrite("checking", "corpus", "pruning_cases", "simulation")

import simulation  # noqa: E402


@pytest.fixture(autouse=True)
def contract():
    """Fails the test that broke the driver's contract, whatever became of the error."""
    yield
    if simulation.IS_SIMULATED:
        assert simulation.finish() == ""
        assert simulation.counters()["pushed_contexts"] == 0
