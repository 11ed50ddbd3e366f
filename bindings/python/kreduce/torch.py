"""Import this before loading a program that torch.export saved: it defines ``kreduce::reduce``.

Nothing else needs it. Tensors go wherever arrays do.
"""

from ._torch import autograd as _autograd  # noqa: F401
