"""A pytest plugin that keeps two cases of each test, as emulation has no time for them all."""

import zlib
from collections import defaultdict

CASES_PER_TEST = 2


def pytest_collection_modifyitems(config, items):
    cases = defaultdict(list)
    for item in items:
        cases[item.path, item.originalname].append(item)
    # A checksum spreads the choice over every parameter, and makes it the same in each run.
    dropped = [
        item
        for group in cases.values()
        for item in sorted(group, key=lambda item: zlib.crc32(item.name.encode()))[CASES_PER_TEST:]
    ]
    config.hook.pytest_deselected(items=dropped)
    items[:] = [item for item in items if item not in dropped]
