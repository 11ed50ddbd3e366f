"""Reads the KeOps conformance corpus, and compares results with it."""

import json
from pathlib import Path

import numpy as np
import pytest

PATH = Path(__file__).parents[1] / "data" / "keops-2.3.jsonl"
CASES = [json.loads(line) for line in PATH.read_text(encoding="utf-8").splitlines()]

every_case = pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])


def array(entry, dtype):
    return np.array([float(number) for number in entry["data"]], dtype).reshape(entry["shape"])


def plan_arguments(case):
    names = ("formula", "aliases", "reduction", "axis", "k", "formula2")
    return {name: case[name] for name in names if name in case}


def inputs(case, dtype):
    return [array(entry, dtype) for entry in case["args"]]


def ranges(case):
    if "ranges" not in case:
        return None
    shapes = [(-1, 2), (-1,), (-1, 2)] * 2
    return tuple(
        np.array(part, np.int64).reshape(shape)
        for part, shape in zip(case["ranges"], shapes, strict=True)
    )


def assert_values_conform(case, values, dtype):
    expected = array(case["values"], np.float64)
    limit = 2e-5 if dtype == np.float32 else 1e-6 if case.get("single_precision") else 1e-11
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    assert values.shape == expected.shape
    np.testing.assert_allclose(values, expected, rtol=0, atol=limit * scale)
