#pragma once

// A few of the training points, on which parameters can be tried cheaply.

#include <span>
#include <vector>

#include "solve/algebra/spread_rows.h"
#include "solve/linear/cg.h"

namespace kr::solve {

struct TrainingSample {
  std::vector<int64_t> rows;
  Matrix<double> points;
  Matrix<double> targets;
  Dtype dtype;  // that the points were given in
};

// Draws at most `count` points. Half are spread over the data, and the rest are patches of
// neighbours, which show what happens over distances that a thinned sample no longer has.
TrainingSample sample_with_patches(SolverCall& call, const Tensor& x, Columns y, int64_t count);

// Gives for each column the length that its values fill, without the gaps between far clusters and
// outliers. It is 0 for a constant column.
std::vector<double> occupied_extents(Columns points);

// Gives the squared distance between two rows, with each coordinate in its own unit. A coordinate
// whose unit is 0 is left out.
double squared_distance(const double* a, const double* b, std::span<const double> units);

}  // namespace kr::solve
