#pragma once

// The Cholesky factor of one matrix, as the preconditioner of others that are near it.

#include <span>

#include "solve/algebra/preconditioner.h"
#include "solve/linear/plan_matrix.h"

namespace kr::solve {

class CholeskyPreconditioner final : public Preconditioner {
 public:
  // Factorises K + diag(ridge), as they are now. Throws KR_ERR_INDEFINITE.
  CholeskyPreconditioner(SolverCall& call, PlanMatrix& matrix, std::span<const double> ridge);

  void solve(Columns r, Columns out) const override;
  double log_determinant() const override;
  void draw(Random& random, Columns out) const override;
  int64_t rank() const override { return lower_.rows; }

 private:
  SolverCall& call_;
  Matrix<double> lower_;
};

}  // namespace kr::solve
