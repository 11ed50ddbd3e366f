"""Times kreduce beside its peers and prints the tables of docs/performance.md."""

import argparse
import json
import os
import platform
import subprocess
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from contenders import use_threads
from overheads import overheads
from sweeps import draw_sweeps
from throughput import against_peers, many_neighbours, spellings

import kreduce

PARTS = ("peers", "overheads", "spellings", "neighbours", "sweeps")


def native_runs(program: Path, name: str) -> list[dict[str, Any]]:
    """The repetitions of one benchmark of the Google Benchmark program."""
    options = [f"filter=^{name}", "format=json", "repetitions=10", "min_time=0.05"]
    command = [str(program), *(f"--benchmark_{option}" for option in options)]
    report = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    return [run for run in report["benchmarks"] if run["run_type"] == "iteration"]


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.split(":")[1].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--native", type=Path, required=True, help="the Google Benchmark program")
    parser.add_argument("--picture", type=Path, required=True, help="where the plot goes")
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(PARTS)}; default all")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")

    threads = int(os.environ["OMP_NUM_THREADS"])
    use_threads(threads)
    peak_runs = native_runs(arguments.native, "multiply_add_peak")
    peak = threads * max(run["items_per_second"] for run in peak_runs)
    peers = ", ".join(f"{name} {version(name)}" for name in ("pykeops", "torch", "faiss-cpu"))
    print(f"{processor()}, {kreduce.instruction_sets()[-1]}, {threads} threads; {peers}.")
    print(f"Peak: {2 * peak / 1e9:.0f} GFLOP/s in float32. Rates are in 1e9 pairs/s.")

    def small_call_from_c() -> float:
        runs = native_runs(arguments.native, "gaussian_product/10/")
        return 1e-9 * float(min(run["real_time"] for run in runs))

    def sweeps() -> str:
        draw_sweeps(peak, arguments.picture)
        return f"Drew {arguments.picture}"

    parts: dict[str, Callable[[], str]] = {
        "peers": lambda: against_peers(peak),
        "overheads": lambda: overheads(small_call_from_c()),
        "spellings": spellings,
        "neighbours": many_neighbours,
        "sweeps": sweeps,
    }
    for name in arguments.parts or PARTS:
        print(f"\n{parts[name]()}", flush=True)


if __name__ == "__main__":
    main()
