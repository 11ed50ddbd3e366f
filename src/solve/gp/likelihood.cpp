#include "solve/gp/likelihood.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace kr::solve {
namespace {

void require_finite_gradient(const Covariance& covariance, std::span<const double> components) {
  for (const Variable& parameter : covariance.parameters()) {
    if (!std::ranges::all_of(components.first(parameter.dim),
                             [](double value) { return std::isfinite(value); })) {
      fail(KR_ERR_NOT_FINITE, "the kernel's derivative in ", parameter.name,
           " is NaN or infinite for some pair of points");
    }
    components = components.subspan(parameter.dim);
  }
}

}  // namespace

Likelihood::Likelihood(SolverCall& call, Covariance& covariance, const Tensor& x, Columns y,
                       Trend trend)
    : call_(call), covariance_(covariance), x_(x), y_(y), trend_(call, trend, x) {
  if (std::ranges::count(covariance.parameters(), "noise", &Variable::name) > 0) {
    fail(KR_ERR_ARGUMENT, "a Gaussian process has its own noise, so no parameter of its kernel ",
         "can have that name");
  }
}

Report Likelihood::evaluate(const Hyperparameters& at, Hyperparameters* gradient) {
  covariance_.set_parameters(at.parameters);
  Report report = compute(at.noise, gradient);
  if (!std::isfinite(report.log_likelihood)) {
    fail(KR_ERR_NOT_FINITE, "the likelihood overflows: rescale the targets");
  }
  if (gradient == nullptr) return report;
  require_finite_gradient(covariance_, gradient->parameters);
  // One variance for all points gets the sum of the gradients at each.
  if (at.noise.size() == 1)
    gradient->noise = {std::reduce(gradient->noise.begin(), gradient->noise.end())};
  return report;
}

double Likelihood::signal_to_noise(const Hyperparameters& at) {
  covariance_.set_parameters(at.parameters);
  const double noise = std::reduce(at.noise.begin(), at.noise.end());
  return covariance_.mean_diagonal(x_) * static_cast<double>(at.noise.size()) / noise;
}

void Likelihood::write_sides(Columns sides) {
  call_.copy(sides.column_range(0, y_.columns).tensor(), y_.tensor());
  if (trend_.size() > 0) trend_.evaluate(call_, x_, sides.column_range(y_.columns, trend_.size()));
}

double Likelihood::log_density(std::span<const double> misfits, double log_determinant) {
  misfit_ = std::reduce(misfits.begin(), misfits.end());
  return -0.5 * (misfit_ + static_cast<double>(y_.columns) * log_determinant +
                 observations() * std::log(2 * std::numbers::pi));
}

std::vector<double> noise_of_rows(std::span<const double> noise, std::span<const int64_t> rows) {
  std::vector<double> chosen(noise.size() == 1 ? 1 : rows.size());
  for (size_t k = 0; k < chosen.size(); ++k) chosen[k] = for_row(noise, rows[k]);
  return chosen;
}

std::vector<double> fetch_noise(SolverCall& call, const Tensor& noise) {
  call.require_finite(noise, "the noise");
  std::vector<double> variances = call.fetch_vector(noise);
  if (const double least = std::ranges::min(variances); least < 0) {
    fail(KR_ERR_ARGUMENT, "the noise is a variance, and cannot be ", rounded(least));
  }
  return variances;
}

}  // namespace kr::solve
