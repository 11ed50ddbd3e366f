#pragma once

// What every way to evaluate the likelihood of a Gaussian process shares.

#include <span>
#include <vector>

#include "base/error.h"
#include "solve/gp/trend.h"
#include "solve/model/covariance.h"

namespace kr::solve {

struct Hyperparameters {
  std::vector<double> parameters;  // every component, in order
  std::vector<double> noise;       // one variance, or one for each point
};

// The log marginal likelihood, summed over the targets. With a trend it is the restricted
// likelihood, that of what the trend cannot fit; otherwise the mean is 0.
class Likelihood {
 public:
  Likelihood(const Likelihood&) = delete;
  Likelihood& operator=(const Likelihood&) = delete;
  virtual ~Likelihood() = default;

  // The report has log_likelihood and standard_error. `gradient` may be null.
  Report evaluate(const Hyperparameters& at, Hyperparameters* gradient);

  // Gives the variance of an estimated gradient, as a share of the Fisher information.
  virtual double gradient_variance() const { return 0; }
  // Gives the covariance's mean diagonal over the mean noise. It is infinite without noise.
  double signal_to_noise(const Hyperparameters& at);
  // Gives y' inverse(A) y at the last evaluation, summed over the targets.
  double misfit() const { return misfit_; }
  // Counts the targets' values, less the coefficients of their trends.
  double observations() const {
    return static_cast<double>((y_.rows - trend_.size()) * y_.columns);
  }

 protected:
  Likelihood(SolverCall& call, Covariance& covariance, const Tensor& x, Columns y, Trend trend);

  // The covariance has its parameters. The gradient in the noise is wanted for each point.
  virtual Report compute(std::span<const double> noise, Hyperparameters* gradient) = 0;

  // The right-hand sides are the targets, and then the basis of the trend.
  void write_sides(Columns sides);
  // Takes y' inverse(A) y for each target.
  double log_density(std::span<const double> misfits, double log_determinant);

  SolverCall& call_;
  Covariance& covariance_;
  Tensor x_;
  Columns y_;
  TrendBasis trend_;

 private:
  double misfit_ = 0;
};

// Whether an evaluation failed because of its hyperparameters, so that a search may try others.
inline bool rules_out_values(const Error& error) {
  return error.status() == KR_ERR_INDEFINITE || error.status() == KR_ERR_NOT_FINITE;
}

// Picks these rows out of a noise that has a variance for each point. One variance stays as it is.
std::vector<double> noise_of_rows(std::span<const double> noise, std::span<const int64_t> rows);

// Throws KR_ERR_NOT_FINITE or KR_ERR_ARGUMENT unless the noise is finite and not negative.
std::vector<double> fetch_noise(SolverCall& call, const Tensor& noise);

}  // namespace kr::solve
