#pragma once

// Preconditioned conjugate gradients, and what all iterative solvers share.

#include <cstdint>
#include <vector>

#include "solve/algebra/matrix.h"
#include "solve/algebra/report.h"
#include "solve/algebra/solver_call.h"

namespace kr::solve {

// A symmetric matrix A, known by its products with packed columns.
class LinearSystem {
 public:
  // out = A v
  virtual void apply(Columns v, Columns out) = 0;
  // The same, for a product that gives the residual of a solution which may be returned.
  virtual void apply_to_solution(Columns x, Columns out) { apply(x, out); }
  // out = inverse(P) r, for a symmetric positive definite P that resembles A.
  virtual void precondition(Columns r, Columns out);

  // The dtype that apply() computes in. Directions and solutions are rounded to it.
  Dtype dtype = Dtype::Float64;
  // A bound on the error of apply() on a unit vector, or 0 to assume plain rounding. It tells an
  // indefinite matrix from one that is singular to working precision.
  double product_error = 0;
  // Whether the first two directions test that A is symmetric, to within that error.
  bool checks_symmetry = false;
  // Whether to give the last iterate, which is nearest in the norm of A, and not that of the least
  // residual.
  bool keeps_last = false;
  // Whether to take the recurrence's word for the last residual, as a caller may that measures it.
  bool trusts_recurrence = false;

 protected:
  ~LinearSystem() = default;
};

struct StoppingRule {
  double tolerance;  // on |b - Ax| / |b|, for each column
  int64_t max_iterations;

  // Takes the call's options, or else these defaults.
  static StoppingRule of(const SolverCall& call, double tolerance, int64_t max_iterations = 1000) {
    return {call.solver.tolerance.value_or(tolerance),
            call.solver.max_iterations.value_or(max_iterations)};
  }
};

// Whether a solve fell short, and not because of the caller's own max_iterations.
inline bool falls_short(const SolverCall& call, const Report& report) {
  return report.converged == 0 && !(report.capped && call.solver.max_iterations);
}

// Whether float64 copies of so many elements leave room to compute, on every shard.
inline bool can_widen(const SolverCall& call, int64_t elements) {
  return !call.any_shard(elements > call.memory.available() / 16);
}

// Says why a float32 solve that fell short did not go on.
inline Report with_no_room_to_widen(const SolverCall& call, Report report) {
  if (falls_short(call, report)) report.message += ". Going on in float64 would need more memory";
  return report;
}

// Gives the report of iterations that ended at this true residual.
Report iteration_report(double residual, int64_t iterations, StoppingRule rule);

// The coefficients of one column, up to its first restart. They give the Lanczos matrix.
struct Recurrence {
  double first_product = 0;    // r' inverse(P) r, at the start
  std::vector<double> steps;   // along each direction
  std::vector<double> ratios;  // of each r' inverse(P) r to the one before
};

// Solves A x = b by preconditioned conjugate gradients, each column by itself but with one product
// for all. x holds a first guess, and gets the best solution that was found. The report has
// `converged`, `iterations` and the true `residual`. Throws KR_ERR_INDEFINITE, KR_ERR_NOT_FINITE.
Report conjugate_gradients(SolverCall& call, LinearSystem& system, Columns b, Columns x,
                           StoppingRule rule, std::vector<Recurrence>* recurrences = nullptr);

// Dividing each column by 2 to this power brings its largest element near 1.
std::vector<int> column_exponents(SolverCall& call, Columns b);

[[noreturn]] void fail_as_asymmetric();

// r = b - A x. Gives the largest |r| / |b| of any column.
double true_residual(SolverCall& call, LinearSystem& system, Columns b, Columns x, Columns r);

// Gives the inner product of each column of a with that of b, over all shards.
std::vector<double> column_products(SolverCall& call, Columns a, Columns b);
// Gives the 2-norm of each column, whatever its scale.
std::vector<double> column_norms(SolverCall& call, Columns a);

}  // namespace kr::solve
