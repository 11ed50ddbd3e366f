"""Every recorded KeOps call gives the same result here."""

import numpy as np

import corpus
import kreduce
from checking import as_tuple
from reference import Reference


def test_corpus_is_whole():
    assert len(corpus.CASES) == 578


@corpus.every_case
def test_agrees_with_keops(case, dtype):
    arguments, ranges = corpus.plan_arguments(case), corpus.ranges(case)
    inputs = corpus.inputs(case, dtype)
    outputs = as_tuple(kreduce.Reduction(**arguments)(*inputs, ranges=ranges))
    assert len(outputs) == ("values" in case) + ("indices" in case)
    if "values" in case:
        assert outputs[0].dtype == dtype
        corpus.assert_values_conform(case, outputs[0], dtype)
    if "indices" in case:
        missing = Reference(**arguments)(*inputs, ranges=ranges).indices < 0
        expected = np.where(missing, -1, corpus.array(case["indices"], np.int64))
        np.testing.assert_array_equal(outputs[-1], expected, strict=True)
