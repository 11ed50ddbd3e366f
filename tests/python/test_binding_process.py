"""The package inside its process: the GIL, signals, progress and memory."""

import re

import pytest

import kreduce
from binding_support import assert_right, endless_inputs, gaussian, inputs, output_of

SIGNAL_SOON = """
        import os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
        def signal_soon(number):
            threading.Timer(0.3, os.kill, (os.getpid(), number)).start()
        op, endless = gaussian(), endless_inputs()
"""


def test_another_thread_runs_during_a_call():
    # With this switch interval, the main thread gets the GIL back only when it is released.
    script = """
        import threading
        op, arrays, state = gaussian(), inputs(20_000, 20_000, np.float32), []
        def work():
            for _ in range(2):  # the second call is warm, and enters the library only to run
                state.append("running")
                op(*arrays, threads=1)
            state.append("done")
        sys.setswitchinterval(1000)
        thread = threading.Thread(target=work)
        thread.start()
        while len(state) < 2:
            thread.join(0.001)
        print(state[-1])
    """
    assert output_of(script) == "running\n"


@pytest.mark.parametrize("options", ["", "threads=1", "progress=lambda done: None"])
def test_ctrl_c_interrupts_a_call_each_time_and_the_library_stays_usable(options):
    script = f"""
        for _ in range(2):
            signal_soon(signal.SIGINT)
            try:
                op(*endless, {options})
            except KeyboardInterrupt:
                print("interrupted")
            assert_right(op(*inputs(), {options}), *inputs())
    """
    assert output_of(SIGNAL_SOON + script) == "interrupted\n" * 2


def test_the_users_own_handlers_run_during_a_call_and_stop_it_only_by_raising():
    script = """
        def on_interrupt(*_):
            assert_right(op(*inputs()), *inputs())
            print("handled")
            signal_soon(signal.SIGALRM)
        def on_alarm(*_):
            raise TimeoutError
        signal.signal(signal.SIGINT, on_interrupt)
        signal.signal(signal.SIGALRM, on_alarm)
        signal_soon(signal.SIGINT)
        try:
            op(*endless)
        except TimeoutError:
            print("stopped")
        assert signal.getsignal(signal.SIGINT) is on_interrupt
    """
    assert output_of(SIGNAL_SOON + script) == "handled\nstopped\n"


@pytest.mark.parametrize("exception", [ZeroDivisionError, StopIteration, GeneratorExit, SystemExit])
def test_an_exception_in_a_progress_callable_cancels_and_is_raised(exception):
    op, reports = gaussian(), []

    def report(done):
        reports.append(done)
        if len(reports) == 3:
            raise exception("from the callable")
        return True  # as tqdm's update does

    with pytest.raises(exception, match="from the callable"):
        op(*endless_inputs(), progress=report)
    assert len(reports) == 3
    assert 0 <= reports[0] <= reports[1] <= reports[2] < 1
    assert_right(op(*inputs()), *inputs())


def test_progress_ends_at_one():
    reports = []
    assert_right(gaussian()(*inputs(), progress=reports.append), *inputs())
    assert reports[-1] == 1


def test_the_bar_is_one_line_on_standard_error(capsys):
    gaussian()(*inputs(5000, 5000), progress=True)
    printed = capsys.readouterr()
    assert printed.out == ""
    assert re.fullmatch(r"(\r\[[# ]+\] +\d+% \d+ s)*\r\[#+\] 100% \d+ s\n", printed.err)


def test_progress_that_cannot_be_called_is_refused():
    with pytest.raises(kreduce.ArgumentError, match="progress"):
        gaussian()(*inputs(), progress="yes")


def test_release_memory_keeps_the_cache_folder_and_clear_cache_empties_it(tmp_path):
    script = f"""
        kreduce.configure(cache_dir={str(tmp_path / "cache")!r})
        op = gaussian()
        for step in (lambda: None, kreduce.release_memory, kreduce.clear_cache):
            step()
            before = kreduce.statistics()["compilations"]
            assert_right(op(*inputs()), *inputs())
            print(kreduce.statistics()["compilations"] > before)
    """
    assert output_of(script).split() == ["True", "False", "True"]


def test_a_product_of_200000_by_200000_takes_under_100_mb_beyond_its_arrays():
    # The peak is that of the whole process: Python, NumPy, the library and the compilation.
    script = """
        x, y, b, g = inputs(200_000, 200_000, np.float32)
        out = gaussian()(x, y, b, g)
        with open("/proc/self/status") as status:
            peak = 1024 * int(status.read().partition("VmHWM:")[2].split()[0])
        print(peak - sum(array.nbytes for array in (x, y, b, out)))
        assert_right(out[::49_999], x[::49_999], y, b, g)
    """
    assert int(output_of(script)) < 100e6
