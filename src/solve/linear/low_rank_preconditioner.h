#pragma once

// A preconditioner made of a low-rank factor and a diagonal.

#include <span>
#include <vector>

#include "solve/algebra/preconditioner.h"
#include "solve/linear/pivoted_cholesky.h"

namespace kr::solve {

// P = F'F + D for a diagonal D, which is inverted by Woodbury's identity.
class LowRankPreconditioner final : public Preconditioner {
 public:
  // D is the ridge, plus the mean of what the factor leaves of the diagonal. The factor is
  // overwritten, and must outlive this.
  LowRankPreconditioner(SolverCall& call, const PivotedCholesky& approximation,
                        std::span<const double> ridge, Dtype dtype);

  void solve(Columns r, Columns out) const override;
  double log_determinant() const override;
  void draw(Random& random, Columns out) const override;
  int64_t rank() const override { return scaled_.rows; }

 private:
  SolverCall& call_;
  std::vector<double> roots_;  // of D
  Columns scaled_;             // G = F / sqrt(D)
  Matrix<double> core_;        // the Cholesky factor of I + GG'
};

}  // namespace kr::solve
