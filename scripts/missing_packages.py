"""Prints those of its arguments, each NAME or NAME==VERSION, that are not installed."""

import sys
from importlib import metadata


def is_installed(requirement: str) -> bool:
    name, _, version = requirement.partition("==")
    try:
        return version in ("", metadata.version(name))
    except metadata.PackageNotFoundError:
        return False


if __name__ == "__main__":
    print(*(requirement for requirement in sys.argv[1:] if not is_installed(requirement)))
