"""Runs a Python program, and those that it starts, with kreduce in the place of pykeops."""

import argparse
import os
import runpy
import sys

from ._importer import STAND_INS, install


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m kreduce.keops", description=__doc__)
    parser.add_argument("-m", action="store_true", help="the program is a module, as for python -m")
    parser.add_argument("program", nargs=argparse.PARSER, help="a script, and its arguments")
    options = parser.parse_args()
    # Taken from the command line itself, since argparse drops a "--".
    sys.argv = sys.argv[sys.argv.index(options.program[0], 1) :]
    program = sys.argv[0]
    if not options.m:
        if not os.path.exists(program):
            parser.error(f"there is no file {program}")
        if not (getattr(sys.flags, "safe_path", False) or sys.flags.isolated):
            sys.path[0] = os.path.dirname(os.path.realpath(program))
    inherited = filter(None, [os.environ.get("PYTHONPATH")])
    os.environ["PYTHONPATH"] = os.pathsep.join([STAND_INS, *inherited])
    install()
    if options.m:
        runpy.run_module(program, run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(program, run_name="__main__")


if __name__ == "__main__":
    main()
