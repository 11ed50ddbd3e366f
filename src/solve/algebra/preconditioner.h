#pragma once

// What conjugate gradients and the estimate of a log-determinant need of a preconditioner.

#include "base/random.h"
#include "solve/algebra/matrix.h"

namespace kr::solve {

// A symmetric positive definite matrix P.
class Preconditioner {
 public:
  Preconditioner() = default;
  Preconditioner(const Preconditioner&) = delete;
  Preconditioner& operator=(const Preconditioner&) = delete;
  virtual ~Preconditioner() = default;

  // out = inverse(P) r, for packed columns.
  virtual void solve(Columns r, Columns out) const = 0;
  virtual double log_determinant() const = 0;
  // Fills the columns with Gaussian vectors of covariance P.
  virtual void draw(Random& random, Columns out) const = 0;
  // That of its low-rank part.
  virtual int64_t rank() const = 0;
};

}  // namespace kr::solve
