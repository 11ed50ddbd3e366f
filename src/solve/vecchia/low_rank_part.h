#pragma once

// The part of a kernel matrix that a few landmarks explain.

#include "solve/vecchia/entries.h"

namespace kr::solve {

// K is about V V', where V = K[:, Z] inverse(L') and L L' = K[Z, Z], for the landmarks Z.
struct LowRankPart {
  // The features are those of these rows. Throws KR_ERR_INDEFINITE.
  LowRankPart(SolverCall& call, const Entries& entries, Points landmarks, Points rows);

  Matrix<double> root;      // L
  Matrix<double> features;  // V
};

}  // namespace kr::solve
