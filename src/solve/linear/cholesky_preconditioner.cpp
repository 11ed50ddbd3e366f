#include "solve/linear/cholesky_preconditioner.h"

#include <algorithm>

#include "solve/algebra/dense.h"
#include "solve/linear/ridge_system.h"

namespace kr::solve {

CholeskyPreconditioner::CholeskyPreconditioner(SolverCall& call, PlanMatrix& matrix,
                                               std::span<const double> ridge)
    : call_(call), lower_(call.memory, matrix.size(), matrix.size()) {
  RidgeSystem(call, matrix, ridge).factorise_in(lower_);
  // A draw multiplies by whole tiles.
  for (int64_t i = 0; i < rank(); ++i) {
    std::fill_n(&lower_(i, i) + 1, std::min(rank(), round_up(i + 1, kDenseTile)) - i - 1, 0);
  }
}

void CholeskyPreconditioner::solve(Columns r, Columns out) const {
  call_.copy(out.tensor(), r.tensor());
  solve_factored<double>(call_, lower_, out);
}

double CholeskyPreconditioner::log_determinant() const { return factored_log_determinant(lower_); }

void CholeskyPreconditioner::draw(Random& random, Columns out) const {
  const Matrix<double> normals(call_.memory, out.rows, out.columns);
  for (double& value : normals.elements()) value = random.normal();
  for (int64_t first = 0; first < rank(); first += kDenseTile) {
    const int64_t end = std::min(rank(), first + kDenseTile);
    multiply(call_, out.row_range(first, end - first), lower_.block(first, 0, end - first, end),
             normals.row_range(0, end));
  }
}

}  // namespace kr::solve
