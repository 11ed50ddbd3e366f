#include "solve/model/column_scales.h"

#include <algorithm>
#include <cmath>

#include "solve/model/moments.h"

namespace kr::solve {
namespace {

// Beyond this ratio of spreads, the narrower column adds under a tenth to a squared distance.
constexpr double kMostSpreadRatio = 3;

bool has_two_values(MatrixView<double> points, int64_t column) {
  const double first = points(0, column);
  double other = first;
  for (int64_t i = 1; i < points.rows; ++i) {
    const double value = points(i, column);
    if (value == first || value == other) continue;
    if (other != first) return false;
    other = value;
  }
  return true;
}

}  // namespace

int64_t suitable_scales(SolverCall& call, const Tensor& x) {
  if (x.shape[0] < 2 || x.shape[1] < 2) return 1;
  const Matrix<double> points = call.fetch_matrix(x);
  const Moments moments = column_moments(call, points.tensor());
  double narrowest = HUGE_VAL, widest = 0;
  bool has_indicator = false;
  int64_t varying = 0;
  for (int64_t j = 0; j < points.columns; ++j) {
    const double spread = moments.deviations[j];
    if (!(spread > 0)) continue;
    ++varying;
    narrowest = std::min(narrowest, spread);
    widest = std::max(widest, spread);
    has_indicator = has_indicator || has_two_values(points, j);
  }
  // The distance between two groups has no unit in common with anything else.
  return varying > 1 && (has_indicator || widest > kMostSpreadRatio * narrowest) ? points.columns
                                                                                 : 1;
}

}  // namespace kr::solve
