"""What `pykeops.numpy` offers."""

from . import _cluster as cluster
from ._genred import Genred, generic_argkmin, generic_argmin, generic_logsumexp, generic_sum
from ._kernel_solve import NumPyKernelSolve as KernelSolve
from ._lazy_tensor import ComplexLazyTensor, LazyTensor, Pm, Vi, Vj

__all__ = [
    "ComplexLazyTensor",
    "Genred",
    "KernelSolve",
    "LazyTensor",
    "Pm",
    "Vi",
    "Vj",
    "cluster",
    "generic_argkmin",
    "generic_argmin",
    "generic_logsumexp",
    "generic_sum",
]
