"""Cache folders that are missing, full, unwritable, unsafe or oddly named."""

import os
import shutil
import stat

import pytest

CASE = "1:2:float32"
IS_ROOT = os.geteuid() == 0
# Permissions do not bind root, so its jobs become another user.
USER = 65534 if IS_ROOT else os.geteuid()
AS_USER = f"--user={USER}"


def assert_works_from_memory(report, reason):
    assert (report["compilations"], report["memory_hits"], report["disk_hits"]) == (1, 1, 0)
    assert reason in report["diagnostics"]


def test_the_folder_is_made_private_whatever_the_umask(jobs):
    previous = os.umask(0)
    try:
        jobs.run(CASE, KREDUCE_CACHE_DIR=None)
    finally:
        os.umask(previous)
    jobs.folder = jobs.home / ".cache" / "kreduce"
    assert stat.S_IMODE(jobs.folder.stat().st_mode) == 0o700
    assert [entry.stat().st_mode & 0o022 for entry in jobs.entries()] == [0]


def test_a_read_only_home(jobs):
    jobs.home.chmod(0o555)
    report = jobs.run(CASE, CASE, AS_USER, KREDUCE_CACHE_DIR=None)
    assert_works_from_memory(report, "cannot be created: Permission denied")


def test_no_home(jobs):
    report = jobs.run(CASE, CASE, KREDUCE_CACHE_DIR=None, HOME=None)
    assert_works_from_memory(report, "cache folder: none")


def test_a_file_in_place_of_the_folder(jobs):
    jobs.folder.write_text("precious")
    assert_works_from_memory(jobs.run(CASE, CASE), "Not a directory")
    assert jobs.folder.read_text() == "precious"


def test_a_path_that_is_too_long(jobs):
    report = jobs.run(CASE, CASE, KREDUCE_CACHE_DIR=jobs.home / ("x" * 5000))
    assert_works_from_memory(report, "File name too long")


def test_a_full_disk_leaves_nothing_behind_and_old_entries_are_used(jobs):
    assert_works_from_memory(jobs.run(CASE, CASE, fault="full"), "No space left on device")
    assert os.listdir(jobs.folder) == []
    jobs.run(CASE)
    assert jobs.run(CASE, fault="full")["compilations"] == 0


@pytest.mark.parametrize("limit", [0, 100])
def test_a_limit_on_file_size(jobs, limit):
    assert_works_from_memory(jobs.run(CASE, CASE, f"--file-size-limit={limit}"), "File too large")
    assert os.listdir(jobs.folder) == []


def test_a_read_only_folder_filled_beforehand_is_used(jobs):
    jobs.run(CASE)
    jobs.entries()[0].chmod(0o444)
    jobs.folder.chmod(0o555)
    report = jobs.run(CASE, "2:2:float32", AS_USER)
    assert (report["disk_hits"], report["compilations"], len(jobs.entries())) == (1, 1, 1)
    assert "the cache folder is only read" in report["diagnostics"]


@pytest.mark.parametrize("mode", [0o770, 0o707, 0o1777], ids=oct)
def test_a_folder_that_others_can_write_is_neither_read_nor_written(jobs, mode):
    jobs.run(CASE)
    jobs.folder.chmod(mode)
    assert_works_from_memory(jobs.run(CASE, CASE), "other users can write to it")
    jobs.run("2:2:float32")
    assert len(jobs.entries()) == 1


def test_an_entry_that_others_can_write_is_replaced(jobs):
    jobs.run(CASE)
    jobs.entries()[0].chmod(0o666)
    assert "1 of them are not loaded" in jobs.run()["diagnostics"]
    assert jobs.run(CASE)["compilations"] == 1
    assert jobs.run(CASE)["compilations"] == 0


if IS_ROOT:  # Nobody else can give a file away.

    def test_what_belongs_to_another_user_is_not_loaded(jobs):
        jobs.run(CASE)
        os.chown(jobs.entries()[0], USER, USER)
        assert jobs.run(CASE)["compilations"] == 1
        os.chown(jobs.folder, USER, USER)
        assert_works_from_memory(jobs.run(CASE, CASE), "it belongs to another user")


def test_odd_paths_and_an_empty_path_variable(jobs):
    odd = jobs.home / "a b [c] (d) 'e' \"f\" $g; é漢字 %s\\"
    odd.mkdir()
    jobs.folder = odd / os.fsdecode(b"not utf-8 \xff") / "cache"
    library = shutil.copy(os.environ["KREDUCE_LIBRARY"], odd)
    for compilations in (1, 0):
        assert jobs.run(CASE, KREDUCE_LIBRARY=library, PATH="")["compilations"] == compilations
    assert len(jobs.entries()) == 1
