#pragma once

#include <optional>
#include <vector>

#include "solve/low_rank_preconditioner.h"

namespace kr::solve {

// A = K + diag(ridge), with a preconditioner: none, a low-rank one, or A's own Cholesky factor.
class RidgeSystem final : public LinearSystem {
 public:
  // `ridge` has one value, or one for each point.
  RidgeSystem(SolverCall& call, PlanMatrix& matrix, std::span<const double> ridge);

  // Follows the call's options, and otherwise takes what should solve to `tolerance` soonest.
  void choose_preconditioner(double tolerance);
  // The same, but it never stores A. The rank is 0 if the options want none.
  void approximate(double tolerance);
  // Stores the lower triangle of A and factorises it, with jitter at the level of rounding if need
  // be. Throws KR_ERR_INDEFINITE if that is not enough.
  void factorise();

  // The memory that factorise() asks for. About half of it is never touched.
  static int64_t factor_bytes(int64_t size);

  void apply(Columns v, Columns out) override;
  void precondition(Columns r, Columns out) override;

  // Conjugate gradients, with the preconditioner's figures in the report.
  Report solve(Columns b, Columns x, StoppingRule rule, std::vector<Recurrence>* trail = nullptr);

  // The largest |b - Ax| / |b| of any column.
  double residual(Columns b, Columns x);

  const LowRankPreconditioner& low_rank() const { return *low_rank_; }
  Columns factor() const { return factor_; }
  double jitter() const { return jitter_; }
  double least_ridge() const { return least_ridge_; }
  double trace() const { return trace_; }

 private:
  int64_t affordable_rank() const;
  void add_pivots(int64_t most_rank, double tolerance);
  double iteration_cost() const;
  double iterations_cost(double tolerance) const;
  void fill_lower_triangle();

  SolverCall& call_;
  PlanMatrix& matrix_;
  std::vector<double> ridge_;
  std::vector<double> diagonal_;  // of K
  double least_ridge_ = 0;
  double trace_ = 0;  // of |K|
  std::optional<PivotedCholesky> approximation_;
  std::optional<LowRankPreconditioner> low_rank_;
  Matrix<double> factor_;
  double jitter_ = 0;
};

}  // namespace kr::solve
