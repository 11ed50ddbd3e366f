#pragma once

// Coordinates in which near points are those that a kernel correlates most.

#include "solve/vecchia/entries.h"

namespace kr::solve {

// The coordinates are the columns of the real inputs over the rows. Each is scaled by how fast the
// kernel falls along it, at about the distance that holds `neighbours` points. Those that never
// change, or that the kernel ignores, are left out, but there is always one.
Matrix<double> scaled_points(SolverCall& call, const Entries& entries, int64_t neighbours);

}  // namespace kr::solve
