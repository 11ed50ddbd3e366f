"""Unchanged KeOps programs in several processes, which share one empty cache."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from distributed_job import Network, dense_neighbours, train


@pytest.fixture
def start(tmp_path):
    environment = os.environ | {
        "KREDUCE_CACHE_DIR": str(tmp_path / "cache"),
        "GLOO_SOCKET_IFNAME": "lo",
        "OMP_NUM_THREADS": "1",
    }
    with contextlib.ExitStack() as stack:

        def start_one(script, *arguments):
            command = [sys.executable, "-m", "kreduce.keops", Path(__file__).with_name(script)]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            process = subprocess.Popen([*command, *map(str, arguments)], env=environment, **pipes)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start_one


def assert_succeed(processes):
    assert [process.wait(timeout=600) for process in processes] == [0] * len(processes)


def test_two_botorch_models_are_fitted_and_sampled_at_once(start, tmp_path):
    files = {dim: tmp_path / f"{dim}.pt" for dim in (10, 23)}
    processes = [start("botorch_job.py", dim, file) for dim, file in files.items()]
    assert [process.stdout.readline() for process in processes] == [b"loaded\n"] * 2
    assert not list(tmp_path.glob("cache/**/*"))
    for process in processes:
        process.stdin.close()
    assert_succeed(processes)
    for file in files.values():
        ours, dense, statistics = torch.load(file)
        assert statistics["compilations"] > 0
        assert ours["improvement"] > 0
        torch.testing.assert_close(ours, dense, rtol=1e-6, atol=1e-8)


def test_two_ranks_train_through_nearest_neighbours_within_clouds(start, tmp_path):
    assert_succeed([start("distributed_job.py", rank, tmp_path) for rank in (0, 1)])
    expected = train(Network(dense_neighbours), ranks=(0, 1))
    for rank in (0, 1):
        torch.testing.assert_close(
            torch.load(tmp_path / f"{rank}.pt"), expected, rtol=1e-10, atol=0
        )
