#pragma once

// The gradient of Vecchia's likelihood, by one pass backwards through its factor.

#include "solve/gp/likelihood.h"
#include "solve/vecchia/vecchia_factor.h"

namespace kr::solve {

// It is that of -(the sum of y' inverse(P) y over the sides + targets * log det P) / 2, with a
// value for the noise of each point. The factor must have been made for a gradient.
Hyperparameters vecchia_gradient(SolverCall& call, Covariance& covariance, const Tensor& x,
                                 const Entries& entries, Points landmarks, VecchiaFactor& factor,
                                 const VecchiaFactor::Whitened& sides, int64_t targets);

}  // namespace kr::solve
