"""The version is written in CMakeLists.txt, and every package takes it from there."""

import shutil
import subprocess
import sys
from pathlib import Path

import kreduce

ROOT = Path(__file__).parents[2]
COPIES = [
    "bindings/fortran/fpm.toml",
    "bindings/julia/Project.toml",
    "bindings/r/DESCRIPTION",
    "packaging/conda/recipe.yaml",
]


def write_version(root, *options):
    command = [sys.executable, root / "scripts/write_version.py", *options]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_the_library_and_every_package_have_one_version():
    assert (
        f"project(kreduce VERSION {kreduce.__version__} " in (ROOT / "CMakeLists.txt").read_text()
    )
    check = write_version(ROOT, "--check")
    assert (check.returncode, check.stderr) == (0, "")


def test_the_cmake_projects_of_the_bindings_give_no_version_of_their_own():
    lines = [
        line
        for file in ROOT.glob("bindings/*/CMakeLists.txt")
        for line in file.read_text().split("\n")
    ]
    projects = [line for line in lines if line.startswith("project(")]
    assert projects
    assert [line for line in projects if "VERSION" in line] == []


def test_a_new_version_is_found_stale_and_then_written_everywhere(tmp_path):
    for name in ["scripts/write_version.py", *COPIES]:
        (tmp_path / name).parent.mkdir(parents=True)
        shutil.copy(ROOT / name, tmp_path / name)
    (tmp_path / "CMakeLists.txt").write_text("project(kreduce VERSION 98.76.5 LANGUAGES C)")

    check = write_version(tmp_path, "--check")
    assert check.returncode == 1
    assert all(name in check.stderr for name in COPIES)
    assert write_version(tmp_path).returncode == 0
    for name in COPIES:
        written = (tmp_path / name).read_text("utf-8")
        assert "98.76.5" in written
        assert written.replace("98.76.5", kreduce.__version__) == (ROOT / name).read_text("utf-8")
