#pragma once

// Whether one length scale can serve all the columns of some points.

#include "solve/algebra/solver_call.h"

namespace kr::solve {

// Gives 1, or the number of columns of x [N, D].
int64_t suitable_scales(SolverCall& call, const Tensor& x);

}  // namespace kr::solve
