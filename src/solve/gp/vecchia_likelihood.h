#pragma once

// Vecchia's approximation of the likelihood, which takes time in proportion to the points.

#include <memory>

#include "solve/gp/likelihood.h"
#include "solve/vecchia/vecchia_factor.h"

namespace kr::solve {

// The neighbours and landmarks stay as they were chosen, so it is a smooth function.
class VecchiaLikelihood final : public Likelihood {
 public:
  // Chooses them for these hyperparameters. The points are packed.
  VecchiaLikelihood(SolverCall& call, Covariance& covariance, Columns x, Columns y, Trend trend,
                    const Hyperparameters& near, bool has_landmarks);

 private:
  Report compute(std::span<const double> noise, Hyperparameters* gradient) override;
  double marginalise(VecchiaFactor::Whitened& sides);

  Entries entries_;
  Matrix<double> sides_;
  std::shared_ptr<const Neighbours> neighbours_;
};

}  // namespace kr::solve
