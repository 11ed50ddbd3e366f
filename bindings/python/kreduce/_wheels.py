"""NVRTC as NVIDIA's wheels install it, where the library would not think to look."""

import contextlib
import ctypes
import functools
import os
import sys

from ._library import c, call_for_text

_PLACES = ("nvidia/cu13/lib/libnvrtc.so.13", "nvidia/cuda_nvrtc/lib/libnvrtc.so.12")


@functools.cache
def offer_nvrtc() -> None:
    """Loads it, as the library prefers one that is loaded. Called only once a GPU is in play."""
    if call_for_text(c.kr_setting_get, b"nvrtc_path"):
        return
    for place in _PLACES:
        paths = (os.path.join(folder, place) for folder in sys.path if os.path.isabs(folder))
        if path := next(filter(os.path.exists, paths), None):
            with contextlib.suppress(OSError):  # The library reports that it found none.
                ctypes.CDLL(path)
