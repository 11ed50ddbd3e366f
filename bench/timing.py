"""Times rivals in turns, so that a slow spell of the machine hits them all."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import median

from contenders import CONTENDERS, Call
from workloads import Array, Workload

SECONDS_PER_TURN = 0.2
SECONDS_PER_CALL = 5.0  # a call that has had this long in all gets no further turn
PAUSE = 0.05  # lets the threads of the previous library stop spinning


@dataclass(frozen=True)
class Timing:
    seconds: float
    result: Array


def race(rivals: Mapping[str, list[Call]], turns: int = 5) -> dict[str, Timing]:
    """Each rival's best time over all of its calls, after one untimed call of each."""
    entries = [(name, call, call()) for name, calls in rivals.items() for call in calls]
    spent = [0.0] * len(entries)
    best: dict[str, Timing] = {}
    for _ in range(turns):
        for place, (name, call, result) in enumerate(entries):
            if spent[place] > SECONDS_PER_CALL:
                continue
            time.sleep(PAUSE)
            began = now = time.perf_counter()
            while now - began < SECONDS_PER_TURN:
                start = time.perf_counter()
                call()
                now = time.perf_counter()
                if name not in best or now - start < best[name].seconds:
                    best[name] = Timing(now - start, result)
            spent[place] += now - began
    return best


def paired(base: Call, rival: Call, seconds: float = 6.0) -> tuple[float, float]:
    """The base's median time, and the median of the rival's time over that of the call beside it.

    This resolves a few per cent where the machine's speed drifts by far more.
    """
    times: dict[Call, list[float]] = {base: [], rival: []}
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        for call in base, rival, rival, base:
            start = time.perf_counter()
            call()
            times[call].append(time.perf_counter() - start)
    ratios = (theirs / ours for ours, theirs in zip(times[base], times[rival], strict=True))
    return median(times[base]), median(ratios)


def race_on(work: Workload, peers: Iterable[str], turns: int = 5) -> dict[str, Timing]:
    return race({name: CONTENDERS[name](work) for name in ("kreduce", *peers)}, turns)


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
