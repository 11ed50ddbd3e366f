#pragma once

#include <cmath>
#include <vector>

#include "solve/matrix.h"

namespace kr::solve {

struct Moments {
  std::vector<double> means;
  std::vector<double> deviations;
};

// Measured from the first row, so that a constant column has a deviation of exactly 0.
inline Moments column_moments(MatrixView<double> values) {
  Moments moments;
  const auto count = static_cast<double>(values.rows);
  for (int64_t j = 0; j < values.columns; ++j) {
    double offset = 0;
    for (int64_t i = 0; i < values.rows; ++i) offset += values(i, j) - values(0, j);
    const double mean = values(0, j) + offset / count;
    double squares = 0;
    for (int64_t i = 0; i < values.rows; ++i)
      squares += (values(i, j) - mean) * (values(i, j) - mean);
    moments.means.push_back(mean);
    moments.deviations.push_back(std::sqrt(squares / count));
  }
  return moments;
}

}  // namespace kr::solve
