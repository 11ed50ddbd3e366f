#pragma once

// A Vecchia factor as the preconditioner of a plan's matrix, and what it would cost.

#include <memory>
#include <span>

#include "solve/algebra/preconditioner.h"
#include "solve/linear/plan_matrix.h"

namespace kr::solve {

// Gives the cost of making the factor and solving with it, in the unit of a product's cost. It is
// infinite if the matrix, the options or the memory rule the factor out.
double vecchia_solve_cost(const SolverCall& call, const PlanMatrix& matrix, double tolerance);

// Gives null if the blocks are not positive definite. Throws KR_ERR_UNSUPPORTED unless the matrix
// has points.
std::shared_ptr<const Preconditioner> vecchia_preconditioner(SolverCall& call,
                                                             const PlanMatrix& matrix,
                                                             std::span<const double> ridge);

}  // namespace kr::solve
