"""What `pykeops.torch` offers: that of `numpy`, but for the order of KernelSolve's options."""

import torch  # noqa: F401 (Libraries expect an ImportError here if it is missing.)

from ._kernel_solve import KernelSolve as KernelSolve
from .numpy import ComplexLazyTensor as ComplexLazyTensor
from .numpy import Genred as Genred
from .numpy import LazyTensor as LazyTensor
from .numpy import Pm as Pm
from .numpy import Vi as Vi
from .numpy import Vj as Vj
from .numpy import cluster as cluster
from .numpy import generic_argkmin as generic_argkmin
from .numpy import generic_argmin as generic_argmin
from .numpy import generic_logsumexp as generic_logsumexp
from .numpy import generic_sum as generic_sum
