#pragma once

#include <span>

#include "solve/gp_likelihood.h"

namespace kr::solve {

// Where a fit starts. Parameters without data, and a null noise, are chosen from the data: first by
// the spread of x and y, then by the exact likelihood of a few hundred points over a coarse grid.
Hyperparameters starting_values(SolverCall& call, Kernel& kernel, const Tensor& x, Columns y,
                                std::span<const Tensor> parameters, const Tensor* noise);

// The mean square of the targets, or 1 if that is 0.
double target_power(Columns y);

}  // namespace kr::solve
