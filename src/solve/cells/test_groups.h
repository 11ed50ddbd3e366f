#pragma once

// Parts test points into groups that are near enough to share their cells.

#include <span>
#include <vector>

#include "solve/cells/ladder.h"

namespace kr::solve {

struct GroupLimits {
  int64_t tests;
  // The data around a group may determine so many values of the function, each to this variance.
  double values;
  double variance;
};

// Reorders the rows, which the groups then refer to. Groups that are close in space stay close.
std::vector<TestGroup> group_tests(SolverCall& call, const CellTree& tree, Columns x,
                                   std::span<int64_t> rows, const GroupLimits& limits);

}  // namespace kr::solve
