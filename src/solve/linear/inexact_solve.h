#pragma once

// Iterates with quick products, which are as accurate as the solve needs, and reports on the exact
// matrix. docs/far-field.md has the reasons for the budget of the error.

#include "solve/linear/plan_matrix.h"

namespace kr::solve {

// What is known of A = K + ridge, if K is positive semidefinite.
struct Spectrum {
  double least_ridge = 0;
  double trace = 0;  // of K
};

// Goes on from x, with this system and to this rule.
using Iterations = FunctionRef<Report(LinearSystem&, StoppingRule)>;

// `system` multiplies by `matrix`, whose products stay inexact until its inputs change. If the
// solution shows that they were too coarse, it iterates again with finer ones.
Report solve_inexactly(SolverCall& call, PlanMatrix& matrix, LinearSystem& system,
                       Spectrum spectrum, Columns b, Columns x, StoppingRule rule,
                       Iterations iterate);

// Does so by conjugate gradients. The recurrences are those of the first operator.
Report inexact_conjugate_gradients(SolverCall& call, PlanMatrix& matrix, LinearSystem& system,
                                   Spectrum spectrum, Columns b, Columns x, StoppingRule rule,
                                   std::vector<Recurrence>* recurrences);

// Bounds the largest |b - Ax| / |b| of any column, with the error of the matrix's products.
double bounded_residual(SolverCall& call, PlanMatrix& matrix, LinearSystem& system, Columns b,
                        Columns x);

}  // namespace kr::solve
