#pragma once

// The system K + diag(ridge), and the choice of its preconditioner.

#include <cmath>
#include <memory>
#include <optional>
#include <vector>

#include "solve/linear/low_rank_preconditioner.h"

namespace kr::solve {

// Up to this size a matrix is factorised from the start, where that looks quicker.
constexpr int64_t kPerhapsFactorised = 4096;

// A = K + diag(ridge)
class RidgeMatrix : public LinearSystem {
 public:
  // `ridge` has one value, or one for each point.
  RidgeMatrix(SolverCall& call, PlanMatrix& matrix, std::span<const double> ridge);
  virtual ~RidgeMatrix() = default;

  void apply(Columns v, Columns out) override;

  // Gives the largest |b - Ax| / |b| of any column.
  double residual(Columns b, Columns x);

  // Writes the lower triangle of A. Throws KR_ERR_INDEFINITE if it sees that A is not symmetric.
  void store_lower_triangle(Columns out);

 protected:
  SolverCall& call_;
  PlanMatrix& matrix_;
  std::vector<double> ridge_;
};

// Throws KR_ERR_UNSUPPORTED unless this process can have all of the entries.
void require_storable(const SolverCall& call, const PlanMatrix& matrix);

// Whether a solver whose iterations fell short may store so many matrices of this size instead.
bool may_store_matrix(const SolverCall& call, int64_t size, int64_t copies = 1);

// A positive definite A, with a preconditioner: none, a low rank, a Vecchia factor, or its own
// Cholesky factor.
class RidgeSystem final : public RidgeMatrix {
 public:
  // Throws KR_ERR_INDEFINITE for a negative diagonal.
  RidgeSystem(SolverCall& call, PlanMatrix& matrix, std::span<const double> ridge);

  // Follows the call's options, and otherwise takes what should solve to `tolerance` soonest.
  void choose_preconditioner(double tolerance);
  // Chooses a preconditioner without storing A. The rank is 0 if the options want none.
  void approximate(double tolerance);
  // Takes a preconditioner that was made for nearly the same matrix.
  void reuse(std::shared_ptr<const Preconditioner> factor) { preconditioner_ = std::move(factor); }
  // Stores the lower triangle of A and factorises it, with jitter at the level of rounding if need
  // be. Throws KR_ERR_INDEFINITE if that is not enough.
  void factorise();
  // Does so in a square of the caller's, which may outlive the call.
  void factorise_in(Columns room);

  // Gives the memory that factorise() asks for. About half of it is never touched.
  static int64_t factor_bytes(int64_t size);

  void precondition(Columns r, Columns out) override;

  // Runs conjugate gradients, and adds the preconditioner's figures to the report.
  Report solve(Columns b, Columns x, StoppingRule rule, std::vector<Recurrence>* trail = nullptr);

  const Preconditioner& preconditioner() const { return *preconditioner_; }
  // Gives the preconditioner if it is a Vecchia factor, which may outlive this, and otherwise null.
  std::shared_ptr<const Preconditioner> vecchia_factor() const {
    return approximation_ ? nullptr : preconditioner_;
  }
  Columns factor() const { return factor_; }
  double jitter() const { return jitter_; }
  double least_ridge() const { return least_ridge_; }
  double trace() const { return trace_; }

 private:
  int64_t affordable_rank() const;
  void add_pivots(int64_t most_rank, double tolerance, double rival_cost = HUGE_VAL);
  void use_pivots();
  double iteration_cost() const;
  double iterations_cost(double tolerance) const;

  std::vector<double> diagonal_;  // of K
  double least_ridge_ = 0;
  double trace_ = 0;  // of |K|
  std::optional<PivotedCholesky> approximation_;
  std::shared_ptr<const Preconditioner> preconditioner_;
  Matrix<double> own_factor_;
  Columns factor_;
  double jitter_ = 0;
};

}  // namespace kr::solve
