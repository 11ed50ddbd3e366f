#pragma once

// An approximation of a kernel matrix by a low rank, and a sparse inverse factor of the rest.

#include <memory>
#include <optional>

#include "solve/algebra/preconditioner.h"
#include "solve/vecchia/blocks.h"
#include "solve/vecchia/low_rank_part.h"
#include "solve/vecchia/neighbours.h"

namespace kr::solve {

// P = V V' + inverse(U U') stands for K + diag(ridge). V is its low-rank part. U has a column for
// each block, and is Vecchia's approximation of what V leaves. With G = U' V, Woodbury's identity
// needs only the core, I + G' G.
class VecchiaFactor final : public Preconditioner {
 public:
  // Throws KR_ERR_INDEFINITE. With `for_gradient` it keeps its blocks, which read the entries and
  // the ridge. Otherwise neither need outlive this call.
  VecchiaFactor(SolverCall& call, const Entries& entries,
                std::shared_ptr<const Neighbours> neighbours, std::span<const double> ridge,
                bool for_gradient = false);

  // For columns y. The squares of `errors` and of `coefficients` add up to y' inverse(P) y.
  struct Whitened {
    Matrix<double> coefficients;  // c, with which V fits y
    Matrix<double> residuals;     // y - V c
    Matrix<double> errors;        // U' times those
  };
  Whitened whiten(Columns y) const;

  void solve(Columns r, Columns out) const override;
  double log_determinant() const override;
  void draw(Random& random, Columns out) const override;
  int64_t rank() const override { return core_.rows; }

  // The gradient reads these.
  Blocks& blocks() { return *blocks_; }
  const LowRankPart& low_rank() const { return low_rank_; }
  Columns columns() const { return columns_; }
  Columns core() const { return core_; }

 private:
  void multiply_transposed(Columns x, Columns out) const;
  void multiply_sparse(Columns errors, Columns out) const;

  SolverCall& call_;
  std::shared_ptr<const Neighbours> neighbours_;
  LowRankPart low_rank_;
  Matrix<double> columns_;  // of U, as a row for each block
  Matrix<double> core_;     // its Cholesky factor
  std::optional<Blocks> blocks_;
};

}  // namespace kr::solve
