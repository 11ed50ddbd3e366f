"""Finds NVRTC in the folders of Python's wheels, which the library does not search."""

import contextlib
import ctypes
import functools
import os
import sys

from .library import c, call_for_text

_NVRTC_PLACES = ("nvidia/cu13/lib/libnvrtc.so.13", "nvidia/cuda_nvrtc/lib/libnvrtc.so.12")


def _installed(place: str) -> str | None:
    paths = (os.path.join(folder, place) for folder in sys.path if os.path.isabs(folder))
    return next(filter(os.path.exists, paths), None)


@functools.cache
def offer_nvrtc() -> None:
    """Loads NVRTC, since the library prefers a loaded one. It is called only when a GPU is used."""
    if call_for_text(c.kr_setting_get, b"nvrtc_path"):
        return
    for path in filter(None, map(_installed, _NVRTC_PLACES)):
        with contextlib.suppress(OSError):  # The library reports that it found none.
            ctypes.CDLL(path)
