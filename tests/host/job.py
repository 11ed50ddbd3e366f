"""A process for the tests to start: it computes the cases on its command line, and checks them.

A case is "variant:k:dtype". The job prints the library's statistics and diagnostics as JSON.
"""

import argparse
import json
import os
import resource
import signal
import sys

import numpy as np

import kreduce


def check(case, size=40, **options):
    variant, k, dtype = case.split(":")
    rng = np.random.default_rng(0)
    x, y = rng.integers(-9, 9, (2, size, 2)).astype(dtype)
    op = kreduce.Reduction(f"SqDist(x,y) + {variant}", "x=Vi(2), y=Vj(2)", "KMin", k=int(k))
    terms = ((x[:, None] - y) ** 2).sum(-1) + int(variant)
    found = op(x, y, **options)
    assert found.dtype == dtype
    np.testing.assert_array_equal(found.reshape(size, -1), np.sort(terms)[:, : int(k)])


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--wait", action="store_true", help="say so when ready, then await EOF")
    parser.add_argument("--user", type=int)
    parser.add_argument("--file-size-limit", type=int)
    parser.add_argument("--instruction-set")
    arguments = parser.parse_args()

    # These load lazily, and another user may be unable to read them.
    np.testing.assert_array_equal(np.random.default_rng(0).integers(1), 0)
    if arguments.user not in (None, os.geteuid()):
        os.setgroups([])
        os.setgid(arguments.user)
        os.setuid(arguments.user)
    if arguments.file_size_limit is not None:
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_FSIZE, (arguments.file_size_limit,) * 2)
    if arguments.wait:
        print("ready", flush=True)
        sys.stdin.read()
    for case in arguments.cases:
        check(case, instruction_set=arguments.instruction_set)
    print(json.dumps({**kreduce.statistics(), "diagnostics": kreduce.diagnostics()}))


if __name__ == "__main__":
    main()
