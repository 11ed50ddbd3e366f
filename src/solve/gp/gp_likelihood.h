#pragma once

// The likelihood of an exact Gaussian process, its gradient, and the solve for its weights.

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "solve/gp/likelihood.h"
#include "solve/linear/ridge_system.h"

namespace kr::solve {

// Up to this many points, a factor and its inverse take no longer than the iterations would.
constexpr int64_t kMostExactPoints = 2500;

// The matrix of a covariance on points x, for products with `width` columns.
class CovarianceMatrix : public PlanMatrix {
 public:
  // It follows the covariance's parameters as they are set.
  CovarianceMatrix(SolverCall& call, Covariance& covariance, const Tensor& x, int64_t width);
};

// It is exact, and in float64, where the method allows a Cholesky factor. Otherwise the
// log-determinant and its gradient are estimated from random probes. If iterations cannot resolve
// an evaluation, that and all later ones go on in float64, and then with a Cholesky factor.
class GpLikelihood final : public Likelihood {
 public:
  GpLikelihood(SolverCall& call, Covariance& covariance, const Tensor& x, Columns y, Method method,
               Trend trend);

  // Whether an exact evaluation reports a residual, which takes one more pass over the pairs.
  bool measures_residual = false;
  int64_t probes;

  // From now on a Cholesky factor preconditions the evaluations near the one that made it. This
  // does nothing if the options or the memory rule that out.
  void precondition_by_cholesky();

  bool is_exact() const { return exact_; }

  struct Solved {
    Report report;
    // Whether predictions must sum the weights in float64. Their terms cancel if the covariance is
    // large beside the noise.
    bool needs_float64 = false;
  };
  // weights = inverse(K + noise) y, for the targets less any trend. Iterations start from
  // the last evaluation.
  Solved solve_weights(const Hyperparameters& at, Columns y, Columns weights);

  struct FittedTrend {
    Report report;
    Matrix<double> slopes;  // as TrendBasis gives them
    std::vector<double> standard_errors;
    Matrix<double> residuals;  // the targets less the trend
  };
  // Fits the trend by generalised least squares. There must be one.
  FittedTrend fit_trend(const Hyperparameters& at, std::span<const double> origin);

  // It is the same for any preconditioner.
  double gradient_variance() const override {
    return exact_ ? 0 : static_cast<double>(y_.columns) / static_cast<double>(probes);
  }

 private:
  Report compute(std::span<const double> noise, Hyperparameters* gradient) override;
  Report factorised(std::span<const double> noise, Hyperparameters* gradient);
  Report estimated(std::span<const double> noise, Hyperparameters* gradient);
  CovarianceMatrix& matrix_for(int64_t width);
  void approximate(RidgeSystem& system, std::span<const double> noise, double tolerance);
  double solved_density(Columns sides, Columns solved, double log_determinant);
  Solved solve_from(Columns guess, const Hyperparameters& at, Columns y, Columns weights);
  double likelihood_tolerance(const RidgeSystem& system) const;
  Report solve_once(std::span<const double> noise, Columns y, Columns weights, StoppingRule rule);
  Report solve_singular(std::span<const double> noise, Columns y, Columns weights,
                        StoppingRule rule);
  // Repeats `attempt` by surer methods while it falls short.
  Report with_fallbacks(FunctionRef<Report()> attempt);
  void widen();

  bool exact_;
  Tensor given_x_;
  OwnedTensor widened_;
  std::optional<CovarianceMatrix> matrix_;  // a search would spend much of its time making it anew
  // These are what the last iterations leave for the next.
  std::shared_ptr<const Preconditioner> factor_;
  Hyperparameters factor_made_at_;
  bool by_cholesky_ = false;
  double last_iterations_ = 0;
  Matrix<double> solved_targets_;
  Matrix<double> solved_basis_;
};

}  // namespace kr::solve
