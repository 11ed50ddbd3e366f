#pragma once

// Lanczos quadrature, which estimates a log-determinant.

#include "solve/linear/cg.h"

namespace kr::solve {

// M is the preconditioned matrix of a run of conjugate gradients, and w is the unit vector along
// its preconditioned right-hand side.
struct LogMoments {
  double first = 0;   // w' log(M) w
  double second = 0;  // w' log(M)^2 w
};
LogMoments log_quadrature(const Recurrence& recurrence);

}  // namespace kr::solve
