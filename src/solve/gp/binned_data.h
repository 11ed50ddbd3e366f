#pragma once

// Averages of points that are too close for a Gaussian process to tell apart through their noise.

#include <optional>
#include <span>
#include <vector>

#include "solve/gp/likelihood.h"

namespace kr::solve {

// Some points, with their targets and their noise: one variance, or one for each.
struct Observations {
  Matrix<double> points;
  Matrix<double> targets;
  std::vector<double> noise;
};

// Each bin is one observation at its centroid. That misstates the mean of the function over the bin
// by far less than the bin's noise. The result's noise is a pattern, like that of `all`, which is
// multiplied by `noise_factor`. Gives nothing unless there are several points to a bin.
std::optional<Observations> bin_observations(SolverCall& call, Covariance& covariance,
                                             const Observations& all, double noise_factor);

}  // namespace kr::solve
