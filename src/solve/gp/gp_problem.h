#pragma once

// The data and the given values that the search for a Gaussian process's parameters works on.

#include <span>
#include <vector>

#include "solve/model/covariance.h"
#include "solve/vecchia/entries.h"

namespace kr::solve {

// Everything here is in the units that the fit works in.
struct GpProblem {
  Covariance& covariance;
  Tensor x;
  Columns y;
  std::span<const Tensor> parameters;  // without data where they are open
  std::vector<double> noise;           // empty if it is open
  std::span<const ParameterBounds> bounds;
  Trend trend;
  std::span<const double> trend_origin;  // where the level of a linear trend is given
};

// Beyond this many points, a fit makes no pass over all pairs that it can avoid.
constexpr int64_t kMostDensePoints = 32768;

// In so few dimensions, Vecchia's approximation is close to the likelihood.
inline bool is_spatial(const GpProblem& problem) { return problem.x.shape[1] <= kMostSpatialDim; }

// The fit of a large problem ends at the maximum of that approximation.
inline bool is_large(const GpProblem& problem) {
  return problem.y.rows > (is_spatial(problem) ? kMostDensePoints / 4 : kMostDensePoints);
}

}  // namespace kr::solve
