#pragma once

// Single large sums of a solver, whose terms cancel, by the far field.

#include "solve/algebra/solver_call.h"

namespace kr::solve {

// With fewer pairs than this, a solver sums them all.
constexpr double kLeastPairsToSkip = 0x1p27;
// Pruning to this tolerance leaves out only what is lost in the rounding of a sum.
constexpr double kLostInRounding = 0x1p-54;

// What the far field is likely to leave of the cost of a plan on so many pairs in float64. It is
// infinite if they are few or the options forbid it, and 0 if they insist on it.
double far_share_of_sum(const SolverCall& call, const Plan& plan, int64_t rows, int64_t columns);

// Views at most so many evenly spaced rows.
Tensor some_rows(Tensor all, int64_t most);

// Runs a plan of one sum onto i. `error` is relative to the root mean square of each component over
// some rows of the inputs `typical`, unless rounding allows no better.
void sum_by_far_field(SolverCall& call, const Plan& plan, std::span<const Tensor> inputs,
                      std::vector<Tensor> typical, double error, const Tensor& out);

}  // namespace kr::solve
