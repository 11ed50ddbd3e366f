#pragma once

// The variances of a Gaussian process from a tree of its training points, checked on a sample.

#include <span>
#include <vector>

#include "solve/cells/ladder.h"

namespace kr::solve {

struct CellVariances {
  std::vector<double> values;
  std::vector<int64_t> unsettled;  // the rows whose values another method must give
  int64_t most_cells = 0;
  int64_t checked = 0;  // points, on more cells
  double error = 0;     // the largest that they showed, relative, in a deviation
};

// Gives the least memory that they need, beside the tree and the test points with their results.
int64_t cell_variance_bytes();

// It gives up on the remaining points if each would cost more than rival_cost(), which it asks for
// only when they are dear.
CellVariances cell_variances(SolverCall& call, Covariance& covariance, const CellTree& tree,
                             const Ladder::Trend* trend, Columns x,
                             FunctionRef<double()> rival_cost);

}  // namespace kr::solve
