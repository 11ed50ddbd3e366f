"""Times rivals in turns, so that a slow spell of the machine hits them all."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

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


def race_on(work: Workload, peers: Iterable[str], turns: int = 5) -> dict[str, Timing]:
    return race({name: CONTENDERS[name](work) for name in ("kreduce", *peers)}, turns)


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
