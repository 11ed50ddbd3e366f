"""One cache folder under many processes, and under damage."""

import os
import random
import signal
import time

import pytest

import kreduce

CASES = [f"{v}:{k}:{dtype}" for k in (1, 2, 5) for v in (1, 2) for dtype in ("float32", "float64")]


def race(jobs, plans):
    """Starts a job for each (cases, fault), and lets them all go at the same moment."""
    processes = [jobs.start("--wait", *cases, fault=fault) for cases, fault in plans]
    for process in processes:
        assert process.stdout.readline() == "ready\n"
    for process in processes:
        process.stdin.close()
        process.stdin = None
    return processes


def test_32_processes_race_on_an_empty_cache_while_some_die_in_mid_write(jobs):
    rng = random.Random(0)
    own = [f"{100 + number}:3:float32" for number in range(32)]
    faults = ["kill" if number % 4 == 0 else None for number in range(32)]
    plans = [([*rng.sample(CASES, len(CASES)), own[n]], faults[n]) for n in range(32)]
    for process, fault in zip(race(jobs, plans), faults, strict=True):
        if fault:
            process.communicate(timeout=300)
            assert process.returncode == -signal.SIGKILL
        else:
            jobs.report(process)

    published = CASES + [case for case, fault in zip(own, faults, strict=True) if not fault]
    assert len(jobs.temporaries()) == 8
    assert all(temporary.stat().st_size > 0 for temporary in jobs.temporaries())
    assert len(os.listdir(jobs.folder)) == len(jobs.entries()) + 8
    later = jobs.run(*published)
    assert (later["compilations"], later["disk_hits"]) == (0, len(jobs.entries()))

    for temporary in jobs.temporaries()[1:]:
        os.utime(temporary, (time.time() - 120,) * 2)
    assert jobs.run(own[0])["compilations"] == 1
    assert len(jobs.temporaries()) == 1


def test_short_lived_processes_keep_the_folder_within_its_bound(jobs):
    jobs.run("0:1:float32")
    bound = 8 * jobs.entries()[0].stat().st_size
    plans = [[f"{10 * job + n}:1:float32" for n in range(4)] for job in range(1, 7)]
    processes = [jobs.start(*cases, KREDUCE_CACHE_BYTES=str(bound)) for cases in plans]
    assert sum(jobs.report(process)["disk_evictions"] for process in processes) >= 16
    assert bound / 2 < sum(entry.stat().st_size for entry in jobs.entries()) <= bound


def flip(data, position):
    return data[:position] + bytes([data[position] ^ 4]) + data[position + 1 :]


DAMAGE = {
    "empty": lambda data, other: b"",
    "half": lambda data, other: data[: len(data) // 2],
    "last byte lost": lambda data, other: data[:-1],
    "zeroed": lambda data, other: bytes(len(data)),
    "bit of the header": lambda data, other: flip(data, 30),
    "bit of the code": lambda data, other: flip(data, len(data) // 3),
    "entry of another key": lambda data, other: other,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_entries_give_the_right_answer_and_are_repaired(jobs, damage):
    jobs.run(*CASES[:4])
    files = sorted(jobs.folder.iterdir())
    sound = [file.read_bytes() for file in files]
    for number, file in enumerate(files):
        file.write_bytes(DAMAGE[damage](sound[number], sound[number - 1]))
    assert jobs.run(*CASES[:4])["compilations"] == len(files) == 4
    assert [file.read_bytes() for file in sorted(jobs.folder.iterdir())] == sound


def test_entries_are_shared_exactly_when_the_code_is_the_same(jobs):
    sets = kreduce.instruction_sets()
    for name in sets:
        assert jobs.run(CASES[0], f"--instruction-set={name}")["compilations"] == 1
    assert len(jobs.entries()) == len(sets)
    other_surroundings = {"KREDUCE_NUM_THREADS": "3", "CUDA_VISIBLE_DEVICES": "1", "LC_ALL": "C"}
    assert jobs.run(CASES[0], **other_surroundings)["compilations"] == 0
