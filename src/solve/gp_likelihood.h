#pragma once

#include <span>
#include <vector>

#include "base/error.h"
#include "solve/kernel.h"
#include "solve/ridge_system.h"

namespace kr::solve {

// Up to here a factor and its inverse take no longer than the iterations would.
constexpr int64_t kMostExactPoints = 2500;

struct Hyperparameters {
  std::vector<double> parameters;  // every component, in order
  std::vector<double> noise;       // one variance, or one for each point
};

// The matrix of a kernel on points x, for products with `width` columns.
class KernelMatrix : public PlanMatrix {
 public:
  // It follows the kernel's parameters until they are set again.
  KernelMatrix(SolverCall& call, Kernel& kernel, const Tensor& x, int64_t width);
};

// The log marginal likelihood of a Gaussian process with zero mean, summed over the targets.
// It is exact, and in float64, where the method allows a Cholesky factor. Otherwise the
// log-determinant and its gradient are estimated from random probes.
class GpLikelihood {
 public:
  GpLikelihood(SolverCall& call, Kernel& kernel, const Tensor& x, Columns y, Method method);

  // The report has log_likelihood and standard_error. `gradient` may be null.
  Report evaluate(const Hyperparameters& at, Hyperparameters* gradient);

  // The same, but if float32 stalls, this call and all later ones compute in float64. A search
  // would otherwise follow the errors.
  Report evaluate_or_widen(const Hyperparameters& at, Hyperparameters* gradient);

  struct Solved {
    Report report;
    // The points are float32, but only float64 can sum these weights. A kernel that is large beside
    // the noise gives such weights, as their terms cancel.
    bool needs_float64 = false;
  };
  // weights = inverse(K + noise) y
  Solved solve_weights(const Hyperparameters& at, Columns weights);

  // Of an estimated gradient, as a share of the Fisher information. It holds for any
  // preconditioner.
  double gradient_variance() const {
    return exact_ ? 0 : static_cast<double>(y_.columns) / static_cast<double>(call_.solver.probes);
  }

 private:
  Report factorised(std::span<const double> noise, Hyperparameters* gradient);
  Report estimated(std::span<const double> noise, Hyperparameters* gradient);
  double log_density(Columns weights, double log_determinant) const;
  double likelihood_tolerance(const RidgeSystem& system) const;
  Report solve_once(std::span<const double> noise, Columns weights, StoppingRule rule);
  bool widen_if_stalled(const Report& report);

  SolverCall& call_;
  Kernel& kernel_;
  Columns y_;
  bool exact_;
  Tensor given_x_;
  OwnedTensor widened_;
  Tensor x_;
};

// Whether an evaluation failed because of its hyperparameters, so that a search may try others.
inline bool rules_out_values(const Error& error) {
  return error.status() == KR_ERR_INDEFINITE || error.status() == KR_ERR_NOT_FINITE;
}

// Throws KR_ERR_NOT_FINITE or KR_ERR_ARGUMENT unless it holds variances.
std::vector<double> fetch_noise(SolverCall& call, const Tensor& noise);

}  // namespace kr::solve
