#pragma once

// The metric in which a covariance varies alike along every axis.

#include <array>
#include <optional>
#include <vector>

#include "solve/model/covariance.h"

namespace kr::solve {

// A ray has its start, and then steps that grow to half the extent of the points.
constexpr int64_t kRayPoints = 192;
using AlongRay = std::array<double, kRayPoints>;

// The semivariogram along an axis: half the variance of the function's change over a step. Unlike
// a correlation, it also sees a linear term.
struct Variogram {
  double extent = 0;
  AlongRay values{};  // which never fall

  double step(int64_t k) const;
  double at(double length) const;
  // Gives the step over which it rises to this level, or would if it went on as a square.
  double reach(double level) const;
};

struct Metric {
  std::vector<double> scales;  // for each coordinate
  std::vector<Variogram> axes;

  // Gives the semivariogram at a scaled distance, along the axis where it is greatest.
  double variation(double distance) const;
};

// The points are packed. It gives none if the
// covariance oscillates or has creases, since some distant points then tell more than those
// between.
std::optional<Metric> local_metric(SolverCall& call, Covariance& covariance, Columns points);

}  // namespace kr::solve
