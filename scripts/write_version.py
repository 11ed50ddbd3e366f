#!/usr/bin/env python3
"""Copies the version in CMakeLists.txt into the package files whose formats need it spelt out."""

import argparse
import re
import sys
from pathlib import Path

# Each file, with what stands before the version wherever the file gives it.
COPIES = {
    "bindings/fortran/fpm.toml": r'^version = "',
    "bindings/julia/Project.toml": r'^version = "',
    "bindings/r/DESCRIPTION": r"^Version: |^SystemRequirements: libkreduce \(>= ",
    "packaging/conda/recipe.yaml": r'^  version: "',
}


def version_of(root: Path) -> str:
    found = re.search(r"project\(kreduce VERSION ([\d.]+)", (root / "CMakeLists.txt").read_text())
    if found is None:
        sys.exit("CMakeLists.txt gives no version")
    return found[1]


def stale_files(root: Path) -> dict[Path, str]:
    """The files that give another version, with the text that each should have."""
    stale = {}
    for name, before in COPIES.items():
        old = (root / name).read_text("utf-8")
        new, count = re.subn(rf"(?m)({before})[\d.]+", rf"\g<1>{version_of(root)}", old)
        if count == 0:
            sys.exit(f"{name} gives no version")
        if new != old:
            stale[root / name] = new
    return stale


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if a file would change")
    checking = parser.parse_args().check
    stale = stale_files(Path(__file__).resolve().parents[1])
    if checking and stale:
        sys.exit(f"run scripts/write_version.py to update {', '.join(map(str, stale))}")
    for file, text in stale.items():
        file.write_text(text, "utf-8")
        print(f"Wrote {file}")


if __name__ == "__main__":
    main()
