#pragma once

// Single calls of LAPACK, for many small problems that each take one thread.

#include "solve/algebra/solver_call.h"

namespace kr::solve {

// Calls task(index) for each index below `count`. Only such a task may use the functions below.
void on_tiles(SolverCall& call, int64_t count, FunctionRef<void(int64_t)> task);

// These do as `cholesky` and `solve_lower` or its transpose, on views that are not empty.
[[nodiscard]] bool cholesky_in_task(Columns a);
void solve_lower_in_task(Columns l, bool transposed, Columns b);

}  // namespace kr::solve
