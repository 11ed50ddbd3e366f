"""A folder of src includes only from those below it in the architecture page's table."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
ORDER = re.findall(
    r"^\| `(\w+)` \|", (ROOT / "docs/architecture.md").read_text().split("##")[0], re.M
)
STRANGERS = {"cpu", "cuda"}


def faults(folder, text):
    allowed = set(ORDER[ORDER.index(folder) :]) - (
        STRANGERS - {folder} if folder in STRANGERS else set()
    )
    return [
        path for path in re.findall(r'#include "(.*)"', text) if path.split("/")[0] not in allowed
    ]


def test_the_table_lists_every_folder():
    assert sorted(ORDER) == sorted(folder.name for folder in (ROOT / "src").iterdir())


def test_no_folder_includes_from_above():
    found = {
        str(file): faults(file.relative_to(ROOT / "src").parts[0], file.read_text())
        for file in (ROOT / "src").rglob("*.*")
    }
    assert len(found) > 100
    assert {file: paths for file, paths in found.items() if paths} == {}


def test_the_rule_catches_each_way_round_it():
    text = '#include "base/a.h"\n#include "api/b.h"\n#include "cuda/c.h"\n#include "../api/d.h"'
    assert faults("cpu", text) == ["api/b.h", "cuda/c.h", "../api/d.h"]
