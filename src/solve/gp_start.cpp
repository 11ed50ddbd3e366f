#include "solve/gp_start.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "solve/moments.h"

namespace kr::solve {
namespace {

constexpr int64_t kTrialPoints = 300;
// The share of the targets' power that is taken for noise.
constexpr double kFirstNoise = 0.05;

// A parameter that the user left open, among all components.
struct OpenParameter {
  size_t first;
  int64_t dim;
};

// At these scales a typical pair of points is about one length apart.
std::vector<double> first_guess(const Variable& parameter, Columns points, double power) {
  std::vector<double> guess(parameter.dim, parameter.name == "variance" ? power : 1);
  if (parameter.name != "scale" && parameter.name != "period") return guess;
  const std::vector<double> spreads = column_moments(points).deviations;
  const double total =
      std::sqrt(std::inner_product(spreads.begin(), spreads.end(), spreads.begin(), 0.0));
  if (total > 0) std::ranges::fill(guess, total);
  for (int64_t k = 0; parameter.dim == points.columns && k < parameter.dim; ++k) {
    if (spreads[k] > 0) guess[k] = spreads[k] * std::sqrt(static_cast<double>(parameter.dim));
  }
  return guess;
}

// Tries factors of one parameter at a time, in two rounds since each depends on the others.
void scan(GpLikelihood& likelihood, std::span<const OpenParameter> open, Hyperparameters& best) {
  const auto value_at = [&](const Hyperparameters& at) {
    try {
      return likelihood.evaluate(at, nullptr).log_likelihood;
    } catch (const Error& error) {
      if (!rules_out_values(error)) throw;
      return -HUGE_VAL;
    }
  };
  double highest = value_at(best);
  for (const std::vector<double>& factors :
       {std::vector{1. / 81, 1. / 27, 1. / 9, 1. / 3, 3., 9.}, {0.5, 2}}) {
    for (const OpenParameter parameter : open) {
      const Hyperparameters centre = best;
      for (const double factor : factors) {
        Hyperparameters trial = centre;
        for (double& value : std::span(trial.parameters).subspan(parameter.first, parameter.dim)) {
          value *= factor;
        }
        const double value = value_at(trial);
        if (value <= highest) continue;
        highest = value;
        best = std::move(trial);
      }
    }
  }
}

}  // namespace

double target_power(Columns y) {
  const int64_t count = y.rows * y.columns;
  const double power = std::inner_product(y.data, y.data + count, y.data, 0.0);
  return power > 0 ? power / static_cast<double>(count) : 1;
}

Hyperparameters starting_values(SolverCall& call, Kernel& kernel, const Tensor& x, Columns y,
                                std::span<const Tensor> parameters, const Tensor* noise) {
  // One point is drawn from each of equal stretches, in case the data is sorted or periodic.
  std::vector<int64_t> rows(std::min(y.rows, kTrialPoints));
  Random random(call.solver.seed);
  for (int64_t k = 0; k < std::ssize(rows); ++k) {
    const int64_t begin = k * y.rows / std::ssize(rows);
    rows[k] = begin + random.below((k + 1) * y.rows / std::ssize(rows) - begin);
  }
  const Matrix<double> points = call.fetch_matrix(call.gather(x, rows));
  const double power = target_power(y);

  Hyperparameters start;
  std::vector<OpenParameter> open;
  for (size_t k = 0; k < parameters.size(); ++k) {
    const Variable& parameter = kernel.parameters()[k];
    const bool given = parameters[k].data != nullptr;
    if (!given) open.push_back({start.parameters.size(), parameter.dim});
    const std::vector<double> values =
        given ? call.fetch_vector(parameters[k]) : first_guess(parameter, points, power);
    start.parameters.insert(start.parameters.end(), values.begin(), values.end());
  }
  start.noise = noise == nullptr ? std::vector{kFirstNoise * power} : fetch_noise(call, *noise);
  if (open.empty() || RidgeSystem::factor_bytes(points.rows) > call.memory.available() / 2) {
    return start;
  }

  const Matrix<double> targets = call.fetch_matrix(call.gather(y.tensor(), rows));
  GpLikelihood likelihood(call, kernel, points.tensor(), targets, Method::Cholesky);
  const double mean_noise =
      std::reduce(start.noise.begin(), start.noise.end()) / static_cast<double>(start.noise.size());
  Hyperparameters trial{start.parameters, {mean_noise}};
  scan(likelihood, open, trial);
  start.parameters = std::move(trial.parameters);
  return start;
}

}  // namespace kr::solve
