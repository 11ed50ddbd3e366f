#!/usr/bin/env python3
"""Checks THIRD-PARTY-NOTICES and the packages' licence fields against the linker's maps.

Usage: check_notices.py libkreduce.so.1.0.0.map libkreduce_openblas.so.map
"""

import re
import sys
from fnmatch import fnmatchcase
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# The title of the notice that covers each "archive(member)". The first pattern that fits decides.
NOTICES = {
    "libLLVMSupport.a(ConvertUTF.cpp.o)": "LLVM's ConvertUTF and Unicode tables",
    "libLLVMSupport.a(Unicode.cpp.o)": "LLVM's ConvertUTF and Unicode tables",
    "libLLVMSupport.a(UnicodeCaseFold.cpp.o)": "LLVM's ConvertUTF and Unicode tables",
    "libLLVMSupport.a(blake3*)": "BLAKE3, Ryu and fast_float",
    "libstdc++.a(floating_*_chars.o)": "BLAKE3, Ryu and fast_float",
    "libLLVMSupport.a(regstrlcpy.c.o)": "LLVM's strlcpy",
    "libLLVMSupport.a(reg*.c.o)": "LLVM's regular expressions",
    "libLLVMSupport.a(xxhash.cpp.o)": "xxHash",
    # These have the Unicode licence of 2016, which no notice gives, since they are not linked.
    "libLLVMSupport.a(UnicodeNameToCodepoint*)": "LLVM's names of Unicode characters",
    "libLLVM*.a(*)": "LLVM 19",
    "libffi.a(*)": "libffi",
    "libz.a(*)": "zlib",
    "libzstd.a(*)": "Zstandard",
    "libopenblas.a(*)": "OpenBLAS",
    "libstdc++.a(*)": "GCC's runtime libraries",
    "libgcc.a(*)": "GCC's runtime libraries",
}
# glibc's own stubs are in every program, under an exception that asks for no notice.
EXEMPT = ("libc_nonshared.a(*)", "libpthread_nonshared.a(*)")

# Each file that gives the licence of the whole library: what stands before it, and the notices that
# its package does not need.
FIELDS = {
    "pyproject.toml": ('license = "', ()),
    "packaging/conda/recipe.yaml": ("license: ", ("OpenBLAS",)),
}


def linked_members(link_map: Path) -> set[str]:
    """The members of archives of which some bytes survived the linker's garbage collection."""
    kept = link_map.read_text("utf-8").partition("Linker script and memory map")[2]
    section = r"^ \.(?:text|rodata|data)\S*\s+0x\w+\s+0x0*[1-9a-f]\w* .*?([^/\n]+\.a\(.+\))$"
    return set(re.findall(section, kept, re.MULTILINE))


def notice_of(member: str) -> str:
    titles = (title for pattern, title in NOTICES.items() if fnmatchcase(member, pattern))
    return next(titles, member.partition("(")[0])


def given_notices() -> dict[str, str]:
    """The SPDX expression of each notice's licence, by its title."""
    text = (ROOT / "THIRD-PARTY-NOTICES").read_text("utf-8")
    return dict(re.findall(r"^=+\n(.+) \((.+)\)\n=+$", text, re.MULTILINE))


def faults(link_maps: list[Path]) -> list[str]:
    members = set().union(*map(linked_members, link_maps))
    needed = {
        notice_of(member)
        for member in members
        if not any(fnmatchcase(member, pattern) for pattern in EXEMPT)
    }
    given = given_notices()
    found = [f"{title} is linked, but has no notice" for title in sorted(needed - set(given))]
    found += [f"{title} has a notice, but is not linked" for title in sorted(set(given) - needed)]
    for name, (before, absent) in FIELDS.items():
        expressions = (licence for title, licence in given.items() if title not in absent)
        licences = set(" AND ".join(expressions).split(" AND "))
        field = " AND ".join(["MIT", *sorted(licences - {"MIT"})])
        if not re.search(re.escape(before + field) + '"?\n', (ROOT / name).read_text("utf-8")):
            found.append(f"{name} should give the licence as: {field}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(faults([Path(name) for name in sys.argv[1:]])) or None)
