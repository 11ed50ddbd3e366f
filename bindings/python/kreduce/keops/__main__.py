"""Runs a Python program, and those that it starts, with kreduce in the place of pykeops."""

import argparse
import os
import sys

from ._importer import STAND_INS

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        prog="python -m kreduce.keops",
        usage="%(prog)s (script.py | -m module | -c command) [argument ...]",
        description=__doc__,
    )
    if sys.argv[1:2] in ([], ["-h"], ["--help"]):
        parser.parse_args()
        parser.error("name the program to run")
    # A new interpreter gives the program its usual __main__, path, tracebacks and exit status.
    paths = [STAND_INS, *filter(None, [os.environ.get("PYTHONPATH")])]
    own_flags = sys.orig_argv[1 : -len(sys.argv)]
    if own_flags and not sys.orig_argv[-len(sys.argv)].startswith("-"):
        last = own_flags.pop().removesuffix("m")  # -m, which may end a group such as -um
        own_flags += [last] * (last != "-")
    if sys.flags.ignore_environment:
        parser.error("-E and -I hide PYTHONPATH: call kreduce.keops.install() in the program")
    os.environ["PYTHONPATH"] = os.pathsep.join(paths)
    os.execv(sys.executable, [sys.executable, *own_flags, *sys.argv[1:]])
