"""Runs programs that were written for pykeops 2.3.

Call `install` before they are imported, or start them with ``python -m kreduce.keops script.py``.
`kreduce.keops.numpy` and `kreduce.keops.torch` can also be imported under their own names.
"""

from ._importer import install

__all__ = ["install"]
