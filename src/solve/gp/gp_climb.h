#pragma once

// The ascent of a Gaussian process's likelihood from one start to the maximum nearest to it.

#include <cmath>
#include <span>
#include <vector>

#include "solve/gp/lbfgs.h"
#include "solve/gp/likelihood.h"
#include "solve/model/covariance_units.h"

namespace kr::solve {

// The noise is a factor on a pattern of one variance, or of one for each point. So the same values
// suit any subset of the points.
struct GpValues {
  std::vector<double> parameters;
  double noise_factor = 1;

  Hyperparameters with(std::span<const double> noise_pattern) const;
};

struct GpMaximum {
  GpValues values;
  Report report;  // of the likelihood there
  int64_t steps = 0;
  Ascent outcome = Ascent::Converged;
  std::vector<Secant> curvature = {};
  double gain = 0;  // over the start
};

// Says what a climb may change. It multiplies each free value by a positive factor.
struct GpFreedom {
  std::vector<ParameterUnit> parameters;  // the free ones
  bool tied = false;  // whether the components of a parameter share one factor, periods aside
  double largest_factor = 1e8;  // by which it may multiply or divide a parameter
  bool noise = false;
  double least_noise_factor = 0;
  double most_signal_to_noise = 0;
  std::vector<Bounds> bounds;  // the user's, on every component of the parameters
  Bounds noise_factor_bounds{0, HUGE_VAL};
};

// Gives where a climb from these values would start.
GpValues within_bounds(const GpFreedom& freedom, const GpValues& values);

GpMaximum climb(SolverCall& call, Likelihood& likelihood, std::span<const double> noise_pattern,
                const GpFreedom& freedom, const GpValues& start, AscentRule rule);

}  // namespace kr::solve
