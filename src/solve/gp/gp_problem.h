#pragma once

// The data and the given values that the search for a Gaussian process's parameters works on.

#include <span>
#include <vector>

#include "solve/model/covariance.h"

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

}  // namespace kr::solve
